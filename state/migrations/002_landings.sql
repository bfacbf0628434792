-- Until now, only an item's reason said which branch its commit was for.
INSERT OR IGNORE INTO documents
SELECT 'landing', id, json_object(
    'commit', head,
    'branch', replace(
        CASE state
            WHEN 'shipped' THEN substr(reason, 11, instr(reason, ' as ') - 11)
            ELSE substr(reason, 8, instr(reason, ': ') - 8)
        END,
        'the detached HEAD', 'HEAD'
    )
)
FROM items
WHERE head IS NOT NULL
    AND (state = 'shipped' AND reason GLOB 'Landed on * as *'
        OR state = 'unlanded' AND reason GLOB 'Not on *: *')
