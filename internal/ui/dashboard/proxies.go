package dashboard

import (
	"fmt"

	"github.com/failoverd/failoverd/internal/core/summary"
	"github.com/failoverd/failoverd/internal/ui/render"
)

// proxy is a proxy as one of its services sees it.
type proxy struct {
	summary.ProxyStatus
	Mark              mark
	Listeners         string
	Sessions, Waiting int
	Copies            []proxyCopy
}

type proxyCopy struct {
	summary.CopyStatus
	summary.CopyLoad
	Mark mark
}

func proxiesOf(all []summary.ProxyStatus, service summary.ServiceStatus) (proxies []proxy) {
	for _, status := range render.ProxiesOf(all, service.Name) {
		p, troubled := proxy{ProxyStatus: status, Listeners: render.Listeners(status, service.Name)}, 0
		p.Sessions, p.Waiting = status.Load(service.Name)
		for _, running := range status.Copies {
			c := proxyCopy{running, running.Services[service.Name], markOf("up")}
			switch {
			case len(c.Troubles) > 0:
				c.Mark = mark{caution, "in trouble"}
			case c.Epoch < service.Epoch:
				c.Mark = mark{caution, fmt.Sprintf("still follows epoch %d", c.Epoch)}
			case c.Leaving:
				c.Mark = mark{idle, "leaving"}
			}
			if p.Copies = append(p.Copies, c); c.Mark.Tone == caution {
				troubled++
			}
		}
		switch n := len(p.Copies); {
		case n == 0:
			p.Mark = mark{caution, "not running"}
		case n == 1:
			p.Mark = p.Copies[0].Mark
		case troubled > 0:
			p.Mark = mark{caution, fmt.Sprintf("%d of %d copies in trouble", troubled, n)}
		default:
			p.Mark = mark{good, fmt.Sprintf("%d copies up", n)}
		}
		proxies = append(proxies, p)
	}
	return proxies
}
