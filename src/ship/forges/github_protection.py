"""What a base branch demands on GitHub: its protection rule and its rulesets, added up."""

from collections.abc import Sequence

from ship.forges.protocol import Method, Protection
from ship.nested import Json, dig
from ship.services.github import OPTIONAL, Listing

RULES = Listing(
    "rules",
    f"""
    type
    parameters {{
      ... on RequiredStatusChecksParameters {{
        strictRequiredStatusChecksPolicy requiredStatusChecks {{ context integrationId }}
      }}
      ... on PullRequestParameters {{
        requiredApprovingReviewCount
        allowedMergeMethods {OPTIONAL}
      }}
    }}
    """,
)
_CLASSIC = "requiredApprovingReviewCount requiredStatusCheckContexts requiresLinearHistory"
_SWITCHES = "requiresApprovingReviews requiresStatusChecks requiresStrictStatusChecks"
_JUDGED_BY_GITHUB = {
    *("CODE_COVERAGE", "CODE_QUALITY", "CODE_SCANNING", "SECRET_SCANNING"),
    *("LICENSE_COMPLIANCE_SCANNING", "REQUIRED_DEPLOYMENTS", "REQUIRED_SIGNATURES"),
    *("REQUIRED_WORKFLOW_STATUS_CHECKS", "WORKFLOWS"),
}
_ALSO_CLASSIC = {
    "requiresCommitSignatures": "REQUIRED_SIGNATURES",
    "requiresDeployments": "REQUIRED_DEPLOYMENTS",
}
_APPS = "requiredStatusChecks { context app { databaseId } }"

# refUpdateRule leaves out what the viewer may bypass, and only admins see branchProtectionRule.
BRANCH = f"""
refUpdateRule {{ {_CLASSIC} }}
branchProtectionRule {{ {_CLASSIC} {_SWITCHES} {_APPS} {" ".join(_ALSO_CLASSIC)} }}
{RULES.page()}
"""
REPOSITORY = "mergeCommitAllowed squashMergeAllowed rebaseMergeAllowed"


def protection(repository: Json, branch: Json, rules: Sequence[Json]) -> Protection:
    classic = [
        rule for key in ("refUpdateRule", "branchProtectionRule") if (rule := branch.get(key))
    ]
    parameters = [rule["parameters"] for rule in rules if rule["parameters"]]
    kinds = {rule["type"] for rule in rules}
    checks = [
        *(
            name
            for rule in classic
            if rule.get("requiresStatusChecks", True)
            for name in rule["requiredStatusCheckContexts"] or ()
        ),
        *(c["context"] for rule in parameters for c in rule.get("requiredStatusChecks") or ()),
    ]
    approvals = [
        rule.get("requiredApprovingReviewCount") or 0
        for rule in (*classic, *parameters)
        if rule.get("requiresApprovingReviews", True)
    ]
    linear = "REQUIRED_LINEAR_HISTORY" in kinds or any(r["requiresLinearHistory"] for r in classic)
    admins = dig(branch, "branchProtectionRule") or {}
    return Protection(
        checks=tuple(dict.fromkeys(filter(None, checks))),
        approvals=max(approvals, default=0),
        up_to_date=bool(admins.get("requiresStatusChecks") and admins["requiresStrictStatusChecks"])
        or any(rule.get("strictRequiredStatusChecksPolicy") for rule in parameters),
        queue="MERGE_QUEUE" in kinds,
        methods=_methods(repository, parameters, linear),
    )


def pinned(branch: Json, rules: Sequence[Json]) -> set[tuple[str, int]]:
    """The required checks that only one app may report, each with that app's id."""
    classic = branch.get("branchProtectionRule") or {}
    sources = [rule["parameters"] or {} for rule in rules]
    sources += [classic] if classic.get("requiresStatusChecks") else []
    return {
        (check["context"], app)
        for source in sources
        for check in source.get("requiredStatusChecks") or ()
        if (app := check.get("integrationId") or dig(check, "app", "databaseId"))
    }


def opaque(branch: Json, rules: Sequence[Json]) -> list[str]:
    """The rules about a change that ship cannot check for itself."""
    kinds = _JUDGED_BY_GITHUB.intersection(rule["type"] for rule in rules)
    kinds |= {
        kind for key, kind in _ALSO_CLASSIC.items() if dig(branch, "branchProtectionRule", key)
    }
    return sorted(kind.lower().replace("_", " ") for kind in kinds)


def _methods(repository: Json, parameters: Sequence[Json], linear: bool) -> tuple[Method, ...]:
    enabled = {
        Method.MERGE: repository["mergeCommitAllowed"] and not linear,
        Method.SQUASH: repository["squashMergeAllowed"],
        Method.REBASE: repository["rebaseMergeAllowed"],
    }
    limits = [rule["allowedMergeMethods"] for rule in parameters if rule.get("allowedMergeMethods")]
    return tuple(m for m in Method if enabled[m] and all(m.name in limit for limit in limits))
