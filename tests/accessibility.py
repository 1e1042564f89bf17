from axe_playwright_python.base import AXE_SCRIPT

COLOUR_RULES = ["color-contrast", "link-in-text-block"]
"""All that a change of theme can break."""


def serious_violations(page, rules=None):
    """What axe-core holds to be serious or critical, as `(rule, element, advice)`."""
    if not page.evaluate("'axe' in window"):  # Loading it costs more than a run.
        page.evaluate(AXE_SCRIPT)
    options = {"resultTypes": ["violations"]} | ({"runOnly": rules} if rules else {})
    found = page.evaluate("async options => (await axe.run(options)).violations", options)
    return [
        (rule["id"], node["html"][:120], node["failureSummary"])
        for rule in found
        if rule["impact"] in ("serious", "critical")
        for node in rule["nodes"]
    ]
