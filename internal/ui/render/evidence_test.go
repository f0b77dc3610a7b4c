package render

import (
	"strings"
	"testing"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/summary"
)

func TestNotesStayTextInTheReport(t *testing.T) {
	const note = "</div><script>alert(1)</script>\x1b[2J"
	began := time.Unix(0, 0)
	record := model.Record{
		Kind: model.RecordFailover, Started: began, Ended: began.Add(4 * time.Second), Reason: note, By: note,
		Steps: []model.Span{{Name: note, Start: 1e9, Length: 2e9}},
	}
	evidence := summary.Evidence{Cluster: note, Services: []summary.ServiceEvidence{{Name: "orders", Entries: []summary.Entry{{Record: record}}}}}
	var text, page strings.Builder
	Evidence(&text, evidence)
	if err := EvidencePage(&page, evidence); err != nil {
		t.Fatal(err)
	}
	if html := page.String(); strings.Contains(html, "<script") || !strings.Contains(html, "&lt;script&gt;") ||
		!strings.Contains(html, "left: 25%; width: 50%") {
		t.Errorf("got %s", html)
	}
	if strings.Contains(text.String(), "\x1b") {
		t.Errorf("got %q", text.String())
	}
}
