import dashboard

dashboard.FILE.write_text(dashboard.render())
