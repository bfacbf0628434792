"""A stand-in for Jira Cloud or Data Center. Cloud's documents are held to Atlassian's schema."""

import base64
import json
import re
from functools import cache
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import fastjsonschema

from tests.support import jira_jql
from tests.support.loopback import Service

SCHEMA = Path(__file__).parents[3] / "shared" / "schemas" / "adf.json"
EMAIL, TOKEN = "me@example.com", "made-up-jira-token"
EPIC_LINK = "customfield_10008"
MAX_PAGE, MAX_TEXT = 40, 32_767
STATUSES = {
    "To Do": "new",
    "Run Agent": "new",
    "In Progress": "indeterminate",
    "In Review": "indeterminate",
    "Needs Attention": "indeterminate",
    "Breakdown Proposed": "indeterminate",
    "Breakdown Approved": "indeterminate",
    "Won't Do": "done",
    "Done": "done",
}
LINK_TYPES = [
    {"name": "Cloners", "inward": "is cloned by", "outward": "clones"},
    {"name": "Blocks", "inward": "is blocked by", "outward": "blocks"},
    {"name": "Relates", "inward": "relates to", "outward": "relates to"},
]


class Problem(Exception):
    def __init__(self, status, *messages, **errors):
        self.reply = status, {"errorMessages": messages, "errors": errors}


@cache
def document_check():
    """Raises for a document that is not valid."""
    return fastjsonschema.compile(json.loads(SCHEMA.read_text()), detailed_exceptions=False)


class Jira(Service):
    def __init__(self, cloud):
        super().__init__()
        self.cloud = cloud
        self.issues, self.links, self.users, self.statuses = {}, [], {}, dict(STATUSES)
        self.priorities = ["Highest", "High", "Medium", "Low", "Lowest"]
        self.writers, self.denied, self.off_screen, self.unreachable = set(), set(), set(), set()
        self.askable, self.unaskable_status = {"assignable"}, 403
        """Which questions about other people this account may ask."""
        self.index = None
        """While search lags: the issues as it last saw them."""
        self.me = self.user("me")

    def user(self, name, *, writes=True, kind="atlassian"):
        if name not in self.users:
            own = {"accountId": f"id:{name}", "accountType": kind} if self.cloud else {"name": name}
            self.users[name] = {"displayName": name, "active": True, **own}
            self.writers |= {name} if writes else set()
        return self.users[name]

    def file(self, summary, project="ENG", **fields):
        key = f"{project}-{1 + sum(key.startswith(project) for key in self.issues)}"
        usual = {
            "status": "To Do",
            "type": "Task",
            "priority": "Medium",
            "labels": [],
            "parent": None,
        }
        own = {"id": str(next(self.ids)), "key": key, "comments": [], "changes": []}
        self.issues[key] = usual | own | {"summary": summary} | fields
        return self.issues[key]

    def move(self, issue, status, author):
        issue["status"] = status
        issue["changes"].append(self._entry(author, items=[{"field": "status"}]))

    def say(self, issue, body, author):
        issue["comments"].append(self._entry(author, body=body))
        return issue["comments"][-1]

    def lag(self):
        self.index = {key: dict(issue) for key, issue in self.issues.items()}

    def answer(self, method, path, headers, body):
        url = urlsplit(path)
        pair = base64.b64encode(f"{EMAIL}:{TOKEN}".encode()).decode()
        if url.path == "/rest/api/2/serverInfo":
            return 200, {"deploymentType": "Cloud" if self.cloud else "Server"}
        if headers.get("Authorization") != (f"Basic {pair}" if self.cloud else f"Bearer {TOKEN}"):
            # Anyone else is a visitor, to whom the site looks empty.
            return (401 if url.path.endswith("myself") else 404), None
        route = f"{method} {url.path.removeprefix(f'/rest/api/{3 if self.cloud else 2}/')}"
        is_json = headers.get("Content-Type") == "application/json"
        given = json.loads(body) if is_json else dict(parse_qsl(url.query))
        try:
            for pattern, handle in self._routes(headers).items():
                if found := re.fullmatch(pattern, route):
                    reply = handle(*found.groups(), **given)
                    return (204 if reply is None else 200), reply
        except Problem as problem:
            return problem.reply
        self.faults.append(f"No such endpoint: {route}")
        return 410, None

    def _routes(self, headers):
        issue = r"issue/([^/]+)"
        statuses = list(map(self._status, self.statuses))
        types = [self._type(name) for name in ("Epic", "Bug", "Task", "Subtask")]
        epic_link = {
            "id": EPIC_LINK,
            "schema": {"custom": "com.pyxis.greenhopper.jira:gh-epic-link"},
        }
        cloud = {
            "POST search/jql": self._search_cloud,
            "POST issue/bulkfetch": self._fetch,
            f"GET {issue}/changelog": lambda key, **at: _page(
                "values", self._issue(key)["changes"], **at
            ),
        }
        return (cloud if self.cloud else {"POST search": self._search}) | {
            "GET myself": lambda: self.me,
            "GET mypermissions": self._permissions,
            "GET priority": lambda: [{"name": name} for name in self.priorities],
            "GET field": lambda: [{"id": "summary"}, epic_link],
            "GET status": lambda: statuses,
            "GET project/ENG/statuses": lambda: [{"statuses": statuses}],
            "GET project/ENG": lambda: {"issueTypes": types},
            "GET issueLinkType": lambda: {"issueLinkTypes": LINK_TYPES},
            r"GET user/(permission|assignable)/search": self._people,
            "POST issue": self._create,
            "POST issueLink": self._link,
            f"GET {issue}": self._read,
            f"GET {issue}/comment": lambda key, **at: _page(
                "comments", self._issue(key)["comments"], **at
            ),
            f"POST {issue}/comment": self._comment,
            rf"PUT {issue}/comment/(\d+)": self._edit,
            f"GET {issue}/transitions": self._transitions,
            f"POST {issue}/transitions": self._transition,
            f"POST {issue}/attachments": lambda key: self._attach(key, headers),
        }

    def _entry(self, author, **fields):
        created = self.now().strftime("%Y-%m-%dT%H:%M:%S.000%z")
        return {"id": str(next(self.ids)), "created": created, "author": author, **fields}

    def _issue(self, key):
        if key not in self.issues:
            raise Problem(404, "Issue does not exist or you do not have permission to see it.")
        return self.issues[key]

    def _status(self, name):
        return {"name": name, "statusCategory": {"key": self.statuses[name]}}

    def _type(self, name):
        level = {"hierarchyLevel": {"Epic": 1, "Subtask": -1}.get(name, 0)} if self.cloud else {}
        return {"name": name, "subtask": name == "Subtask", **level}

    def _shown(self, issue, fields):
        def brief(key):
            return {"key": key, "fields": {"status": self._status(self.issues[key]["status"])}}

        key, parent = issue["key"], issue["parent"]
        in_epic = not self.cloud and issue["type"] != "Subtask"
        under = (other for other in self.issues.values() if other["parent"] == key)
        every = issue | {
            "status": self._status(issue["status"]),
            "issuetype": self._type(issue["type"]),
            "priority": {"name": issue["priority"]},
            "parent": brief(parent) if parent and not in_epic else None,
            EPIC_LINK: parent if in_epic else None,
            "subtasks": [brief(other["key"]) for other in under if other["type"] == "Subtask"],
            "issuelinks": [
                {
                    "type": kind,
                    **({"outwardIssue": brief(b)} if a == key else {"inwardIssue": brief(a)}),
                }
                for kind, a, b in self.links
                if key in (a, b)
            ],
        }
        return {"id": issue["id"], "key": key, "fields": {name: every.get(name) for name in fields}}

    def _read(self, key, fields, expand=""):
        changes = self._issue(key)["changes"]
        log = {"total": len(changes), "histories": changes[:MAX_PAGE] if self.cloud else changes}
        return self._shown(self._issue(key), fields.split(",")) | (
            {"changelog": log} if expand else {}
        )

    def _fetch(self, issueIdsOrKeys, fields):
        found = (self.issues[key] for key in issueIdsOrKeys if key in self.issues)
        return {"issues": [self._shown(issue, fields) for issue in found]}

    def _matching(self, jql, issues):
        def values(issue, field):
            parent, whole = issue["parent"], issue["type"] != "Subtask"
            return {
                "project": [issue["key"].partition("-")[0]],
                "status": [issue["status"]],
                "statuscategory": [self.statuses[issue["status"]]],
                "assignee": ["currentUser()" if issue.get("assignee") is self.me else ""],
                "labels": issue["labels"],
                "priority": [issue["priority"]],
                "parent": [parent if self.cloud or not whole else ""],
                "cf[10008]": [parent if whole else ""],
            }[field]

        try:
            test, descending = jira_jql.parse(jql, values, {"status": self.statuses})
        except jira_jql.BadQuery as error:
            raise Problem(400, str(error)) from None
        return [issue for issue in issues if test(issue)][:: -1 if descending else 1]

    def _search(self, jql, fields, **at):
        page = _page("issues", self._matching(jql, self.issues.values()), **at)
        return page | {"issues": [self._shown(issue, fields) for issue in page["issues"]]}

    def _search_cloud(self, jql, fields=(), maxResults=50, nextPageToken="t0", reconcileIssues=()):
        if len(reconcileIssues) > 50:
            raise Problem(400, "At most 50 issues can be reconciled.")
        fresh = {
            k: issue for k, issue in self.issues.items() if int(issue["id"]) in reconcileIssues
        }
        found = self._matching(
            jql, (self.issues if self.index is None else self.index | fresh).values()
        )
        start = int(nextPageToken[1:])
        end = start + min(maxResults, MAX_PAGE)
        more = {"nextPageToken": f"t{end}"} if end < len(found) else {}
        return {
            "issues": [self._shown(i, fields) for i in found[start:end]],
            "isLast": not more,
            **more,
        }

    def _permissions(self, permissions, projectKey="ENG"):
        if projectKey != "ENG":
            raise Problem(404, "Could not find project.")
        names = permissions.split(",")
        return {
            "permissions": {name: {"havePermission": name not in self.denied} for name in names}
        }

    def _people(self, question, accountId="", username="", **_):
        """Data Center matches the start of a name."""
        if question not in self.askable:
            raise Problem(self.unaskable_status, "You do not have the permission to see this.")
        writers = (self.users[name] for name in self.writers)
        if self.cloud:
            return [user for user in writers if user["accountId"] == accountId]
        return [user for user in writers if user["name"].startswith(username)]

    def _text(self, text):
        if len(json.dumps(text) if self.cloud else text) > MAX_TEXT:
            raise Problem(400, "CONTENT_LIMIT_EXCEEDED" if self.cloud else "The text is too long.")
        try:
            document_check()(text) if self.cloud else text.strip()
        except fastjsonschema.JsonSchemaException, AttributeError:
            self.faults.append(f"Not a text that this Jira takes: {text}")
        return text

    def _create(self, fields):
        for name in self.off_screen & fields.keys():
            raise Problem(400, **{name: f"Field '{name}' cannot be set."})
        kind, parent = fields["issuetype"]["name"], fields.get("parent", {}).get("key")
        above = (
            "Epic" if self.cloud and kind != "Subtask" else "Task" if kind == "Subtask" else None
        )
        if kind not in ("Task", "Subtask") or (parent and self._issue(parent)["type"] != above):
            raise Problem(400, issuetype="Not a type that can go here.")
        if any(" " in label for label in fields.get("labels", ())):
            raise Problem(400, "A label cannot contain spaces.")
        issue = self.file(
            fields["summary"],
            fields["project"]["key"],
            type=kind,
            description=self._text(fields["description"]),
            labels=fields.get("labels", []),
            priority=fields.get("priority", {"name": "Medium"})["name"],
            parent=parent or fields.get(EPIC_LINK),
            creator=self.me,
        )
        return {"id": issue["id"], "key": issue["key"]}

    def _link(self, type, inwardIssue, outwardIssue):
        """The inward issue then shows the outward words: it "blocks" the other."""
        kind = next(kind for kind in LINK_TYPES if kind["name"] == type["name"])
        self.links.append(
            (kind, *(self._issue(end["key"])["key"] for end in (inwardIssue, outwardIssue)))
        )

    def _comment(self, key, body, properties=()):
        return self.say(self._issue(key), self._text(body), self.me)

    def _edit(self, key, id, body, properties=()):
        [comment] = (comment for comment in self._issue(key)["comments"] if comment["id"] == id)
        comment["body"] = self._text(body)
        return comment

    def _transitions(self, key, expand=""):
        resolution = {"required": True, "allowedValues": [{"name": "Duplicate"}, {"name": "Fixed"}]}
        ways = [
            {"id": str(number), "name": f"Step {number}", "to": self._status(name)}
            | ({"fields": {"resolution": resolution}} if expand and kind == "done" else {})
            for number, (name, kind) in enumerate(self.statuses.items())
            if name not in (self._issue(key)["status"], *self.unreachable)
        ]
        return {"transitions": ways}

    def _transition(self, key, transition, fields=None):
        status = list(self.statuses)[int(transition["id"])]
        if (self.statuses[status] == "done") != (fields == {"resolution": {"name": "Fixed"}}):
            raise Problem(400, resolution="Resolution is required, or is not on the screen.")
        self.move(self._issue(key), status, self.me)

    def _attach(self, key, headers):
        if headers.get("X-Atlassian-Token") != "no-check" or "CREATE_ATTACHMENTS" in self.denied:
            raise Problem(403, "Refused.")
        return [{"content": f"{self.url}/attachment/{self._issue(key)['id']}"}]


def _page(field, entries, startAt=0, maxResults=50, orderBy=""):
    start = int(startAt)
    return {field: entries[start : start + min(int(maxResults), MAX_PAGE)], "total": len(entries)}
