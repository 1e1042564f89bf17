from axe_playwright_python.sync_playwright import Axe


def serious_violations(page):
    """What axe-core holds to be serious or critical, as `(rule, element, advice)`."""
    found = Axe().run(page, options={"resultTypes": ["violations"]}).response["violations"]
    return [
        (rule["id"], node["html"][:120], node["failureSummary"])
        for rule in found
        if rule["impact"] in ("serious", "critical")
        for node in rule["nodes"]
    ]
