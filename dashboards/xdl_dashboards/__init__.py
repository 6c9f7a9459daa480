"""What people look at: the report, its charts, and the dashboard's panels as plain data."""
