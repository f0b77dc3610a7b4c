//go:build !linux

package doctor

import "context"

func (e *exam) checkHost(context.Context) {
	e.fail("system", "run this on the host of "+string(e.dir.Identity.Name), "servers, agents and proxies run only on Linux")
}
