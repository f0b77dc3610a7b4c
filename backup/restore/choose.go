package restore

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/failoverd/failoverd/backup"
)

// maxOtherTimelines bounds the timelines that are asked for a target, since each answer takes a listing.
const maxOtherTimelines = 8

// forkNote ends the history file of a copy. It says which timeline had the moments after the copy's last.
var forkNote = regexp.MustCompile(` as of (\S+), in place of timeline (\d+)\n$`)

func (j *job) forkNote() string {
	return fmt.Sprintf(" as of %s, in place of timeline %d", stamp(later(j.feed.survey.reached, j.summary.Backup.Finished)), j.present)
}

// choosePlan plans for the target. With AnyTimeline, it leaves the lineage for a target that only another timeline has.
func (j *job) choosePlan(ctx context.Context) (err error) {
	j.plan, err = j.source.Plan(ctx, j.Target)
	if j.present = j.Target.Lineage.Current(); err == nil {
		j.present = max(j.present, j.plan.Summary().Timeline)
	}
	if !j.AnyTimeline {
		return err
	}
	if errors.Is(err, backup.ErrUnreachable) && (!j.Target.Time.IsZero() || j.Target.Name != "") {
		// The lineage may lack a segment that an ancestor has, or a restore may have dropped the restore point.
		for _, timeline := range j.otherTimelines() {
			if j.follow(ctx, timeline) {
				err = nil
				break
			}
		}
	}
	for range maxOtherTimelines {
		if err != nil || j.Target.Time.IsZero() {
			break
		}
		if timeline := j.dropped(ctx); timeline == 0 || !j.follow(ctx, timeline) {
			break
		}
	}
	return err
}

// otherTimelines lists the lineage's earlier ones, newest first.
func (j *job) otherTimelines() (others []backup.Timeline) {
	for _, branch := range slices.Backward(j.Target.Lineage) {
		if branch.Timeline != j.present && len(others) < maxOtherTimelines {
			others = append(others, branch.Timeline)
		}
	}
	return others
}

// follow changes to the plan of another timeline, if that has the target.
func (j *job) follow(ctx context.Context, timeline backup.Timeline) bool {
	target := j.Target
	target.Lineage = backup.Lineage{{Timeline: timeline}}
	plan, err := j.source.Plan(ctx, target)
	if err == nil {
		j.plan, j.Target, j.result.Left = plan, target, true
	}
	return err == nil
}

// dropped returns the timeline that the latest restore to before the target took the place of, or zero.
// If that has the target, the plan's own timeline has only the earlier moment which that restore went back to.
func (j *job) dropped(ctx context.Context) backup.Timeline {
	for _, name := range slices.Backward(j.plan.Summary().WAL) {
		var history strings.Builder
		if !strings.HasSuffix(name, ".history") || j.plan.FetchWAL(ctx, name, &history) != nil {
			continue
		}
		if note := forkNote.FindStringSubmatch(history.String()); note != nil {
			timeline, _ := strconv.ParseUint(note[2], 10, 32)
			if asOf, err := time.Parse(time.RFC3339Nano, note[1]); err == nil && asOf.Before(j.Target.Time) {
				return backup.Timeline(timeline)
			}
		}
	}
	return 0
}

// OtherTimeline is the warning of a restore that has left the lineage for a timeline.
func OtherTimeline(timeline backup.Timeline) error {
	return fmt.Errorf("the target is on timeline %d, which the database has since left, so the restore follows that one", timeline)
}
