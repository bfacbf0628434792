<?php
// PHP runs this before every script of a gate. It has PHPUnit write JUnit XML as well.
(static function () {
    $args = isset($_SERVER['argv']) ? $_SERVER['argv'] : [''];
    $inquiries = preg_grep('/^(-h$|--(help|version|list-|atleast-version|check-version|migrate-))/', $args);
    $folder = getenv('SHIP_CASES');
    if (!$folder || $inquiries || !preg_match('~(^|/)(simple-)?phpunit(-[\d.]+)?(\.phar)?$~', $args[0])) {
        return;
    }
    // From here on, runners that this process starts are left alone. Symfony's launcher may start
    // PHPUnit in another process, which then takes the report's path from these same arguments.
    $others = array_diff(explode(':', getenv('PHP_INI_SCAN_DIR')), ["$folder/hooks/php"]);
    $changes = ['SHIP_CASES' => null, 'PHP_INI_SCAN_DIR' => implode(':', $others) ?: null];
    foreach ($changes as $name => $value) {
        putenv($value === null ? $name : "$name=$value");
        unset($_SERVER[$name], $_ENV[$name]);
    }

    $stem = "$folder/reports/" . uniqid();
    file_put_contents("$stem.cwd", getcwd());
    touch("$stem.junit");
    if (preg_match('/\0--log-junit[=\0]([^\0]+)/', implode("\0", $args), $own)) {
        register_shutdown_function(static function () use ($own, $stem) {
            is_file($own[1]) && copy($own[1], "$stem.junit");
        });
        return;
    }
    array_splice($args, 1, 0, ["--log-junit=$stem.junit"]);
    $_SERVER['argv'] = $GLOBALS['argv'] = $args;
    $_SERVER['argc'] = $GLOBALS['argc'] = count($args);
})();
