package postgres

import (
	"os"
	"testing"
)

func TestOnlyWhatFailoverdReliesOnIsTakenBack(t *testing.T) {
	settings := Settings{Node: "db1", Synchronous: Awaiting("db2")}
	for line, taken := range map[string]bool{
		"synchronous_standby_names = ''": true, "SYNCHRONOUS_COMMIT off": true, "wal_level = minimal": true, "port = 1": true,
		"listen_addresses = 'elsewhere'": true, "hba_file = '/tmp/other'": true, "hot_standby = 0": true, "max_wal_senders = 0": true,
		"primary_conninfo = 'host=old'": true, "recovery_target_time = '2020-01-01'": true, "wal_receiver_status_interval = 0": true,
		"synchronous_commit = remote_apply": false, "wal_level = logical": false, "listen_addresses = '*'": false, "hot_standby = true": false,
		"max_wal_senders = 40": false, "work_mem = 1MB": false, "default_transaction_read_only = on": false, "wal_keep_size = 1GB": false,
	} {
		instance := Instance{DataDir: t.TempDir(), SocketDir: "/run/db1", Address: "10.0.0.1:5432"}
		const other = "# Somebody's remark.\nshared_buffers = '1GB'\n"
		if err := os.WriteFile(instance.AutoFile(), []byte(other+line+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
		undone, err := instance.Reclaim(settings)
		want := other + line + "\n"
		if taken {
			want = other
		}
		if text, _ := os.ReadFile(instance.AutoFile()); err != nil || (len(undone) == 1) != taken || string(text) != want {
			t.Errorf("%s: undid %v, %v, and left:\n%s", line, undone, err, text)
		}
	}
}
