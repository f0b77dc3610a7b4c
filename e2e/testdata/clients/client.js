// Commits with node-postgres until its input ends. Any error ends the program.
const { Client } = require("pg");
const { setTimeout: sleep } = require("node:timers/promises");

async function main() {
  process.stdin.resume();
  const client = new Client();
  await client.connect();
  await client.query("set app.client = 'node-postgres'");
  let commits = 0;
  for (; !process.stdin.readableEnded; commits++) {
    await client.query("begin");
    await client.query({ name: "add", text: "insert into commits (client, n) values (current_setting('app.client'), $1)", values: [commits] });
    await client.query("commit");
    await sleep(50);
  }
  await client.end();
  console.log("processed:", commits);
}

main();
