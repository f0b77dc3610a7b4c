package config

import (
	"regexp"
	"sync"

	"github.com/failoverd/failoverd/internal/core/model"
)

// pattern is compiled at its first use. Together they take megabytes, which an agent and its guard have no use for.
type pattern func() *regexp.Regexp

func newPattern(expression string) pattern {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}

// The patterns of values. The decoder and the schema hold a value to the same one.
var (
	snsTopicPattern = newPattern(`^arn:[a-z-]+:sns:([a-z0-9-]{1,63}):\d{12}:[\w-]{1,256}(?:\.fifo)?$`)
	proxyPattern    = newPattern(`^\w[\w.-]{0,99}$`)
	instancePattern = newPattern(`^i-[0-9a-f]{8,17}$`)
	groupPattern    = newPattern(`^sg-[0-9a-f]{8,17}$`)
	stanzaPattern   = newPattern(`^\w[\w.-]{0,99}$`)
	// A small b would be bits.
	ratePattern          = newPattern(`^(\d{1,9}(?:\.\d{1,9})?) ?([kKMG]i?)B/s$`)
	parameterPattern     = newPattern(`^[A-Za-z_][A-Za-z0-9_.]{0,126}$`)
	identifierPattern    = newPattern(`^[A-Za-z](?:-?[A-Za-z0-9]){0,62}$`)
	instanceClassPattern = newPattern(`^db\.[a-z0-9.-]{1,60}$`)
	bucketPattern        = newPattern(`^[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]$`)
	regionPattern        = newPattern(`^[A-Za-z0-9][\w-]{0,62}$`)
	rolePattern          = newPattern(`^arn:[a-z-]+:iam::\d{12}:role/[\w+=,.@/-]{1,600}$`)
	externalID           = newPattern(`^[\w+=,.@:/-]{2,1000}$`)
	profilePattern       = newPattern(`^[\w+=,.@:/-]{1,100}$`)
	hookPattern          = newPattern(`^\w[\w.-]{0,99}$`)
	envPattern           = newPattern(`^[A-Za-z_]\w{0,99}$`)
	namePattern          = func() *regexp.Regexp { return model.NamePattern }
	jurisdictionPattern  = newPattern(`^[A-Za-z][A-Za-z0-9-]{0,39}$`)
	// A colon is not allowed by AWS, and the wildcards would widen an IAM policy.
	scalingGroupPattern = newPattern(`^[^:*?\x00-\x20\x7f][^:*?\x00-\x1f\x7f]{0,254}$`)
	ecsNamePattern      = newPattern(`^[\w-]{1,255}$`)
	kubeNamePattern     = newPattern(`^[a-z0-9](?:[a-z0-9.-]{0,251}[a-z0-9])?$`)
	hostedZonePattern   = newPattern(`^[A-Z0-9]{1,32}$`)
)
