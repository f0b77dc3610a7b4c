package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"strings"
	"syscall"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/platform/watch"
	"github.com/failoverd/failoverd/internal/ui/cli/console"
	"github.com/failoverd/failoverd/internal/ui/render"
)

const (
	watchEvery = 500 * time.Millisecond
	// watchPatience lets one server time out, and another answer.
	watchPatience = 5 * time.Second
)

// lastStatus is the last status that a server gave, and why there is no later one.
type lastStatus struct {
	status api.Status
	at     time.Time
	lost   error
}

// watchStatus outlasts any outage, since that is when it is watched.
func watchStatus(a *console.Console, ctx context.Context, ask func(context.Context) (api.Status, error)) error {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	show := appendChanges(a)
	if screen := render.NewScreen(a.Human()); screen != nil {
		show = func(last lastStatus) error { return redraw(screen, last) }
	}
	var last lastStatus
	for {
		callCtx, cancel := context.WithTimeout(ctx, watchPatience)
		status, err := ask(callCtx)
		cancel()
		switch {
		case ctx.Err() != nil:
			return nil
		case err == nil:
			last = lastStatus{status: status, at: time.Now()}
		case model.CodeOf(err) == model.CodeUnavailable:
			last.lost = err
		default:
			return err
		}
		if err := show(last); err != nil || !watch.Sleep(ctx, watchEvery, nil) {
			return err
		}
	}
}

func redraw(screen *render.Screen, last lastStatus) error {
	fmt.Fprintf(screen, "%s; Ctrl-C ends this\n\n", render.Time(time.Now()))
	if last.lost != nil {
		fmt.Fprintf(screen, "the cluster is %s; still trying: %s\n",
			render.Paint(screen, "unreachable"), render.CleanLines(last.lost.Error()))
		if last.at.IsZero() {
			return screen.Draw()
		}
		fmt.Fprintf(screen, "\nOUT OF DATE: this is from %s ago\n", time.Since(last.at).Round(time.Second))
	}
	render.Status(screen, last.status)
	return screen.Draw()
}

// appendChanges returns a function that prints a sighting if it is news.
func appendChanges(a *console.Console) func(lastStatus) error {
	// Positions, lengths of time and counts of clients move at every look.
	drifting := regexp.MustCompile(`\b[0-9A-F]+/[0-9A-F]+\b|\b(?:[\d.]+ ?(?:h|m|s|ms|µs))+\b|` +
		`"(?:lag|age)_seconds":[^,}]+|"(?:sessions|waiting)":\d+|"answered_by":"[^"]*"|"readiness":\{"at":"[^"]*"`)
	var shown string
	return func(last lastStatus) error {
		line, err := json.Marshal(last.status)
		gist := drifting.ReplaceAllString(string(line), "")
		if last.lost != nil {
			line, err = json.Marshal(map[string]console.Failure{"error": console.Classify(last.lost)})
			gist = "lost"
		}
		if err != nil || gist == shown {
			return err
		}
		shown = gist
		var text strings.Builder
		switch {
		case a.JSON:
			text.Write(line)
		case last.lost != nil:
			fmt.Fprintf(&text, "-- %s\nthe cluster is unreachable; still trying: %s\n",
				render.Time(time.Now()), render.CleanLines(last.lost.Error()))
		default:
			fmt.Fprintln(&text, "--", render.Time(last.at))
			render.Status(&text, last.status)
		}
		_, err = fmt.Fprintln(a.Stdout, text.String())
		return err
	}
}
