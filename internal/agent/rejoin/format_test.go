package rejoin

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/failoverd/failoverd/internal/agent/rejoin/loss"
	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/testkit/formattest"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

func TestFormat1RejoinAndItsLossStillOpen(t *testing.T) {
	dir := formattest.Copy(t, "rejoin")
	node, store := Node{ProgressFile: dir + "/rejoin.json"}, loss.Store(dir+"/lost")
	saved := formattest.Record(t, node.ProgressFile, node.progress)
	must.Equal(t, "the stage", saved.Stage, rewound)
	fork := saved.Loss.Fork
	report := formattest.Record(t, store.Dir(fork)+"/report.json", func() (api.Loss, error) {
		report, _, err := store.Report(fork)
		return report, err
	})
	must.Equal(t, "the summary", report.LossSummary, *saved.Loss)

	transactions, err := store.Part(fork, loss.TransactionsFile, 0)
	must.Do(t, err)
	must.Equal(t, "the last transaction", storedLines[api.LostTransaction](t, transactions)[1].XID, 752)
	rows, err := store.Part(fork, loss.RowsFile, 0)
	must.Do(t, err)
	must.Equal(t, "the first seat", *storedLines[api.LostRow](t, rows)[0].Row["seat"], "14")
}

func storedLines[T any](t *testing.T, text []byte) (all []T) {
	for line := range bytes.Lines(text) {
		var value T
		must.Do(t, json.Unmarshal(line, &value))
		formattest.Holds(t, value, line)
		all = append(all, value)
	}
	return all
}
