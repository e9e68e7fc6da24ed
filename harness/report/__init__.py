def write_report(study, plan, store, to):
    (to / "report.md").write_text("x")
    (to / "figures").mkdir()
