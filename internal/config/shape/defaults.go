package shape

import "time"

// These defaults depend on other keys. The decoder chooses among them, and the keys' descriptions quote them.
const (
	AutomaticLease = 5 * time.Second
	// UsualLease is for when nobody fails over at once, so that a short one would only stop writes sooner.
	UsualLease = 30 * time.Second
	// ManagedLease outlasts a failover between availability zones, which takes AWS up to two minutes.
	ManagedLease = 3 * time.Minute

	UsualRTO, UsualRPO = 5 * time.Minute, time.Minute
	RestoreObjective   = time.Hour

	UsualTTL = 5 * time.Second
	// AliasTTL is that of a load balancer's own name, which an alias answers with.
	AliasTTL = time.Minute

	UsualZoneCheck, RFC2136ZoneCheck = time.Minute, 10 * time.Second

	UsualFault = time.Minute
	// Nothing can reach a dead leader to end its fault early, and meanwhile a real loss could cost the majority.
	LeaderFault, LongestLeaderFault = 10 * time.Second, 30 * time.Second

	// CheckRetries is for steps that leave failoverd. Its own are tried until their deadline.
	CheckRetries = 2
)
