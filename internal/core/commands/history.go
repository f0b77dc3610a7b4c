package commands

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/runbooks"
)

// A service's history is bounded, and its sums are right for keptFor however much happens.
const (
	keptFor = 400 * 24 * time.Hour
	// Beyond keptRecords of a kind, the oldest is added to its day's sums. Only
	// the latest keptTimelines of a kind have their steps.
	keptRecords   = 500
	keptTimelines = 40
	maxNote       = 300
)

func (e *edit) remember(name model.ServiceName, record model.Record) {
	if e.Services[name] == nil {
		return
	}
	service := e.Service(name)
	record.Reason, record.Error = fmt.Sprintf("%.*s", maxNote, record.Reason), fmt.Sprintf("%.*s", maxNote, record.Error)
	h, oldest := &service.History, e.at.Add(-keptFor)
	// A run that was retried ends twice.
	h.Records = append(slices.DeleteFunc(slices.Clone(h.Records), func(r model.Record) bool {
		return r.Ended.Before(oldest) ||
			(r.Kind == record.Kind && r.Kind != model.RecordOutage && r.ID == record.ID && r.Started.Equal(record.Started))
	}), record)
	h.Days = slices.DeleteFunc(slices.Clone(h.Days), func(d model.Day) bool { return d.Day.Before(oldest) })
	if h.Since.Before(oldest) && !h.Since.IsZero() {
		h.Since = oldest
	}
	count := 0
	for i, r := range slices.Backward(h.Records) {
		if r.Kind != record.Kind {
			continue
		}
		if count++; count > keptRecords {
			h.Days, h.Records = fold(h.Days, r), slices.Delete(h.Records, i, i+1)
			break
		} else if count > keptTimelines {
			h.Records[i].Steps = nil
		}
	}
	e.set(name, service)
}

// amend changes the record of a run that has ended.
func amend(h *model.History, run state.Run, change func(*model.Record)) {
	h.Records = slices.Clone(h.Records)
	for i, r := range h.Records {
		if r.Kind != model.RecordOutage && r.Kind != model.RecordTest && r.ID == uint64(run.ID) && r.Started.Equal(run.Started) {
			change(&h.Records[i])
		}
	}
}

// beginGap and endGap follow the alerts of a service's backups.
func beginGap(h *model.History, alert state.Alert, at time.Time) {
	gap := model.ArchiveGap{Started: at, What: alert.Key, Detail: fmt.Sprintf("%.*s", maxNote, alert.Message)}
	h.Gaps = appendKeeping(keptRecords, h.Gaps, gap)
}

func endGap(h *model.History, key string, at time.Time) {
	if i := slices.IndexFunc(h.Gaps, func(gap model.ArchiveGap) bool { return gap.What == key && gap.Ended.IsZero() }); i >= 0 {
		h.Gaps = slices.Clone(h.Gaps)
		h.Gaps[i].Ended = at
	}
}

func fold(days []model.Day, r model.Record) []model.Day {
	day := r.Started.UTC().Truncate(24 * time.Hour)
	at, found := slices.BinarySearchFunc(days, day, func(d model.Day, day time.Time) int { return d.Day.Compare(day) })
	if !found {
		days = slices.Insert(days, at, model.Day{Day: day})
	}
	days[at].Add(r)
	return days
}

func (e *edit) rememberRun(run state.Run) {
	kind := run.Traits().Record
	if kind == "" {
		return
	}
	described := run.Describe(e.at)
	record := model.Record{
		Kind: kind, ID: uint64(run.ID), Started: run.Started, Ended: run.Ended, Status: string(run.Status), By: run.By,
		Reason: run.Reason, Error: run.Error,
		From: run.From, To: run.To, Runbook: run.Runbook.Name, RunbookVersion: run.Runbook.Version,
		Objectives: e.Topology.Services[run.Service].Objectives, Drill: described.Drill, Lost: run.Lost,
	}
	if run.Traits().ReplacesData {
		record.Target = run.Intent.Moment()
	}
	if run.Promoted {
		record.RPO, record.TTL = run.LossBound, e.Topology.Services[run.Service].TTL()
	}
	if run.Promoted || (run.Drill != nil && run.Drill.Measured != nil) {
		record.Unprotected = run.Unprotected
	}
	if parent, _ := e.Run(run.Parent); parent.Drill != nil {
		record.InDrill = parent.ID
	}
	for _, step := range described.Steps {
		if !step.Started.IsZero() {
			record.Steps = append(record.Steps, model.Span{
				Name: step.ID, Start: model.Duration(max(0, step.Started.Sub(run.Started))), Length: step.Duration,
				Failed: step.Status != string(runbooks.Done),
			})
		}
	}
	e.remember(run.Service, record)
}

func (e *edit) rememberJob(job model.Job) {
	if job.Kind != model.JobTest || job.Status == model.JobCancelled || job.Status == model.JobSkipped {
		return
	}
	record := model.Record{
		Kind: model.RecordTest, ID: uint64(job.ID), Started: job.Started, Ended: job.Ended, Status: string(job.Status),
		By: job.By, Reason: job.Reason, Error: job.Error, Repositories: job.Repositories,
	}
	if test := job.Test; test != nil {
		record.Target = model.Moment(cmp.Or(test.Target, job.ToTime), 0, "")
		if record.Objectives, record.RPO = test.Objectives, &test.RPO; test.RTO > 0 {
			record.RTO = &test.RTO
		}
		var start model.Duration
		names := []string{"fetch", "replay", "start", "checks"}
		for i, length := range []model.Duration{test.Fetch, test.Replay, test.Start, test.Checking} {
			record.Steps = append(record.Steps, model.Span{Name: names[i], Start: start, Length: length})
			start += length
		}
	}
	e.remember(job.Service, record)
}

// SetOutage records that a service has been down since a moment, or with none that it serves.
type SetOutage struct {
	Service model.ServiceName `json:"service"`
	Since   time.Time         `json:"since,omitzero"`
	Reason  string            `json:"reason,omitempty"`
}

func (c SetOutage) apply(e *edit) error {
	service, err := e.inAnyEpoch(c.Service)
	if err != nil {
		return err
	}
	h, ended := &service.History, service.History.Outage
	switch {
	case c.Since.IsZero():
		h.Since, h.Up, h.Outage = cmp.Or(h.Since, e.at), e.at, nil
	case h.Outage == nil && !h.Since.IsZero():
		since := model.Later(h.Up, model.Earlier(c.Since, e.at))
		h.Outage = &model.Record{Kind: model.RecordOutage, Started: since, Reason: c.Reason, Planned: e.planned(c.Service)}
	}
	e.set(c.Service, service)
	if ended == nil || !c.Since.IsZero() {
		return nil
	}
	outage := *ended
	outage.Ended = model.Later(outage.Started, e.at)
	if run, ok := e.LatestRun(c.Service); ok && (run.Status == model.RunRunning || run.Ended.After(outage.Started)) {
		outage.ID = uint64(run.ID)
		outage.Planned = outage.Planned && (!run.Traits().Unplanned || !run.Intent.Automatic || run.Parent != 0)
	}
	e.remember(c.Service, outage)
	return nil
}

// planned reports whether somebody meant the service to stop now.
func (e *edit) planned(name model.ServiceName) bool {
	drill, drilling := e.ActiveDrill()
	run, running := e.ActiveRun(name)
	return (drilling && drill.Service == name && !drill.Drill.Depth.OnScratch()) || (running && !run.Traits().Unplanned)
}
