package alerts

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/failoverd/failoverd/internal/core/commands"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/peer/renewal"
	"github.com/failoverd/failoverd/internal/peer/transport"
	"github.com/failoverd/failoverd/internal/platform/watch"
)

// AnnounceExpiry has the leader keep the alerts about certificates up to date.
func (n *Notifier) AnnounceExpiry(ctx context.Context) {
	for version := uint64(0); ; {
		waiting, cancel := context.WithTimeout(ctx, 2*renewal.Interval(n.Dir.Credentials.Certificate()))
		current, _ := n.Store.Until(waiting, func(current *state.State) bool { return current.Credentials.Version > version })
		cancel()
		if version = current.Credentials.Version; ctx.Err() != nil {
			return
		}
		if !n.Store.Leading.Load() {
			continue
		}
		alerts := append(n.memberAlerts(ctx, current.Credentials.Alerts),
			current.Credentials.Expiring(n.Dir.Credentials.AuthorityExpires(), time.Now())...)
		slices.SortFunc(alerts, func(a, b state.Alert) int { return cmp.Compare(a.Key, b.Key) })
		if !slices.Equal(alerts, current.Credentials.Alerts) {
			_, _ = n.Store.Propose(ctx, "", commands.CertificateAlerts{Alerts: alerts}) // The next round tries again.
		}
	}
}

// memberAlerts goes by the certificate that each member shows, since one that was
// signed may never have been saved. A member that does not answer keeps its alert.
func (n *Notifier) memberAlerts(ctx context.Context, before []state.Alert) []state.Alert {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	members := n.Peers.Members()
	alerts := watch.AtOnce(slices.Collect(maps.Keys(members)), func(_ int, who model.Identity) state.Alert {
		alert := state.Alert{Key: "certificate of " + who.String()}
		cert, err := transport.PeerCertificate(ctx, n.Dir.Credentials, who, members[who])
		if i := slices.IndexFunc(before, func(old state.Alert) bool { return old.Key == alert.Key }); err != nil && i >= 0 {
			alert = before[i]
		} else if err == nil && cert.Overdue(time.Now()) {
			alert.Message = fmt.Sprintf("%s has not renewed its certificate, which is valid until %s; its log says why",
				who.Name, cert.Expires().UTC().Format(time.RFC3339))
		}
		return alert
	})
	return slices.DeleteFunc(alerts, func(alert state.Alert) bool { return alert.Message == "" })
}
