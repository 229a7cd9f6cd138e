"""Files and tables: inventories, models, loads and logs. Each reader returns a plain frame or value."""
