"""Commits with the driver that the argument names, until its input ends."""
import importlib
import select
import sys

name = sys.argv[1]
connection = importlib.import_module(name).connect("")
cursor = connection.cursor()
cursor.execute("select set_config('app.client', %s, false)", [name])
connection.commit()
commits = 0
while not select.select([sys.stdin], [], [], 0.05)[0]:
    cursor.execute("insert into commits (client, n) values (current_setting('app.client'), %s)", [commits])
    connection.commit()
    commits += 1
print("processed:", commits)
