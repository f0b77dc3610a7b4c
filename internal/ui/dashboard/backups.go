package dashboard

import (
	"slices"
	"time"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/summary"
	"github.com/failoverd/failoverd/internal/ui/render"
)

type backupsView struct {
	Picker picker
	// Status is nil if the service has no backups.
	Status       *summary.BackupStatus
	Actions      []action
	Commands     []command
	Listings     reading[[]api.Listing]
	Repositories []repository
	// From and To are the ends of every repository's drawing.
	From, To time.Time
	Evidence reading[summary.ServiceEvidence]
	Tests    history
}

type repository struct {
	api.Listing
	Mark    mark
	Spans   []window
	Markers []marker
	// Newest are the backups, newest first.
	Newest []backup.Backup
}

type window struct {
	stretch
	From, To string
	Length   model.Duration
}

type marker struct {
	backup.Backup
	X percent
}

func (v visit) backupsPage() page {
	view := backupsView{Picker: v.pickOne(func(s summary.ServiceStatus) bool { return s.Backups != nil })}
	name := view.Picker.Chosen
	status, known := v.service(string(name))
	if name != "" && !known {
		return noService(string(name))
	}
	if view.Status = status.Backups; view.Status != nil {
		view.Commands = []command{commandf("Test a restore now", "drctl backup verify %s", name)}
		view.Actions, view.Evidence = backupActions(status), v.history(name)
		view.Tests = historyOf(view.Evidence.Value, func(e summary.Entry) bool { return e.Kind == model.RecordTest })
	}
	if view.Status != nil && !view.Status.Managed {
		view.Commands = append(view.Commands, commandf("Back up now", "drctl backup run %s", name),
			commandf("Restore a copy", "drctl restore %s --into restored", name))
		view.Listings = report(v, v.backups, name, backupsEvery)
		view.drawWindows(v.now().Add(v.overview.Age() - view.Listings.Age()))
	}
	return page{Template: "backups", Title: "Backups", Tab: "backups", Data: view}
}

func (b *backupsView) drawWindows(listed time.Time) {
	b.From, b.To = listed, listed
	for _, listing := range b.Listings.Value {
		if len(listing.Backups) > 0 && listing.Backups[0].Finished.Before(b.From) {
			b.From = listing.Backups[0].Finished
		}
	}
	s := scale{to: b.To.Sub(b.From)}
	for _, listing := range b.Listings.Value {
		r := repository{Listing: listing, Mark: mark{good, "restorable"}, Newest: slices.Clone(listing.Backups)}
		slices.Reverse(r.Newest)
		switch {
		case listing.Error != "":
			r.Mark = mark{bad, "cannot be read"}
		case len(listing.Windows) == 0:
			r.Mark = mark{bad, "nothing to restore"}
		case slices.Contains(b.Status.Stalled, listing.Repository):
			r.Mark = mark{bad, "takes no new WAL"}
		case slices.Contains(b.Status.Failed, listing.Repository):
			r.Mark = mark{bad, "its last backup failed"}
		case len(listing.Damage) > 0:
			r.Mark = mark{bad, "has damage"}
		case len(listing.Gaps) > 0:
			r.Mark = mark{caution, "has " + render.Count(len(listing.Gaps), "gap")}
		}
		for _, w := range listing.Windows {
			from, to := render.Restorable(w)
			r.Spans = append(r.Spans, window{s.stretch(w.From.Sub(b.From), w.To.Sub(w.From)), from, to, model.Duration(w.To.Sub(w.From))})
		}
		for _, taken := range listing.Backups {
			r.Markers = append(r.Markers, marker{taken, s.at(taken.Finished.Sub(b.From))})
		}
		b.Repositories = append(b.Repositories, r)
	}
}
