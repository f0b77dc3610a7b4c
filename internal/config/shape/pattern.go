package shape

import (
	"regexp"
	"sync"

	"github.com/failoverd/failoverd/internal/core/model"
)

// pattern is compiled at its first use. Together they take megabytes, which an agent and its guard have no use for.
type pattern func() *regexp.Regexp

// NewPattern returns a function that compiles an expression at its first call.
func NewPattern(expression string) pattern {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}

// The patterns of values. The decoder and the schema hold a value to the same one.
var (
	snsTopicPattern = NewPattern(`^arn:[a-z-]+:sns:([a-z0-9-]{1,63}):\d{12}:[\w-]{1,256}(?:\.fifo)?$`)
	proxyPattern    = NewPattern(`^\w[\w.-]{0,99}$`)
	instancePattern = NewPattern(`^i-[0-9a-f]{8,17}$`)
	groupPattern    = NewPattern(`^sg-[0-9a-f]{8,17}$`)
	stanzaPattern   = NewPattern(`^\w[\w.-]{0,99}$`)
	// A small b would be bits.
	RatePattern          = NewPattern(`^(\d{1,9}(?:\.\d{1,9})?) ?([kKMG]i?)B/s$`)
	parameterPattern     = NewPattern(`^[A-Za-z_][A-Za-z0-9_.]{0,126}$`)
	identifierPattern    = NewPattern(`^[A-Za-z](?:-?[A-Za-z0-9]){0,62}$`)
	instanceClassPattern = NewPattern(`^db\.[a-z0-9.-]{1,60}$`)
	BucketPattern        = NewPattern(`^[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]$`)
	regionPattern        = NewPattern(`^[A-Za-z0-9][\w-]{0,62}$`)
	rolePattern          = NewPattern(`^arn:[a-z-]+:iam::\d{12}:role/[\w+=,.@/-]{1,600}$`)
	externalID           = NewPattern(`^[\w+=,.@:/-]{2,1000}$`)
	profilePattern       = NewPattern(`^[\w+=,.@:/-]{1,100}$`)
	hookPattern          = NewPattern(`^\w[\w.-]{0,99}$`)
	envPattern           = NewPattern(`^[A-Za-z_]\w{0,99}$`)
	namePattern          = func() *regexp.Regexp { return model.NamePattern }
	jurisdictionPattern  = NewPattern(`^[A-Za-z][A-Za-z0-9-]{0,39}$`)
	// A colon is not allowed by AWS, and the wildcards would widen an IAM policy.
	scalingGroupPattern = NewPattern(`^[^:*?\x00-\x20\x7f][^:*?\x00-\x1f\x7f]{0,254}$`)
	ecsNamePattern      = NewPattern(`^[\w-]{1,255}$`)
	kubeNamePattern     = NewPattern(`^[a-z0-9](?:[a-z0-9.-]{0,251}[a-z0-9])?$`)
	hostedZonePattern   = NewPattern(`^[A-Z0-9]{1,32}$`)
)
