package shape

import (
	"slices"

	"github.com/failoverd/failoverd/internal/core/model"
)

// File is the whole topology file.
var File = Section{Title: "Top level", Keys: []Key{
	k("cluster", aName, needed, "The cluster's name."),
	k("aws", awsShape, None, "How [AWS](aws.md) is reached."),
	k("regions", byName(regionShape), needed, "Sets of hosts that can be lost together."),
	k("servers", byName(serverShape), needed,
		"3 or 5, or 1 for trying things out. Spread them over three regions, so that losing any one leaves a majority."),
	k("zones", Map{aDomain, zoneShape}, None, "The [DNS zones](dns.md#zones) that hold services' records."),
	k("repositories", byName(repositoryShape), None, "Places for backups. Several services may share one."),
	k("agents", byName(agentShape), None, "Agents with no database, which run restore tests."),
	k("proxies", byName(proxyShape), None, "[Proxies](proxy.md), which carry applications' sessions across a move."),
	k("notifications", byName(channelShape), None, "Up to 32 ways to [notify people](notifications.md)."),
	k("runbooks", byName(runbookShape), None, "[Runbooks](runbooks.md) of your own."),
	k("classes", byName(classShape), None, "[Defaults](strategies.md#classes) for the services that name them."),
	k("services", byName(Service), None, "The units that fail over."),
	k("drills", byName(drillShape), None, "[Drills](drills.md)."),
}}

var regionShape = keysOf(
	k("jurisdiction", aJurisdiction, None, "A label such as `BR`, which `residency` matches exactly."),
	k("aws", awsShape, says("the file's"), "How AWS is reached there."),
)

var aJurisdiction = Text{"label", jurisdictionPattern}

var serverShape = Section{Title: "A server", Keys: []Key{
	k("region", aName, needed, "Where it runs."),
	k("address", anAddress, needed, "Raft, the API and leases, under mutual TLS."),
	k("dns", anAddress, says("off"), "Where it answers for the built-in zones, on UDP and TCP."),
	k("health", anAddress, says("off"), "Plain HTTP for health checks, metrics and the route check."),
}}

var agentShape = Section{Title: "An agent", Keys: []Key{
	k("region", aName, needed, "Where it runs."),
	k("address", anAddress, needed, "Where it listens."),
	k("bin_dir", aDirectory, says("found by the agent"), "The directory of PostgreSQL's programs."),
	agentHealthKey,
}}

var agentHealthKey = k("health", anAddress, says("off"), "The agent's plain HTTP, for health checks and metrics.")

var awsShape = Section{Title: "AWS", Keys: slices.Concat([]Key{
	k("region", like(regionPattern), says("the host's; required in a region that is called"),
		"AWS's name for the region, such as `sa-east-1`."),
	k("endpoint", aURL, says("AWS's own"), "Takes the place of every service's own."),
}, accessKeys)}

var accessKeys = []Key{
	k("role_arn", like(rolePattern), None, "A role to assume, which may be in another account."),
	k("external_id", like(externalID), None, "What that role asks for."),
	k("profile", like(profilePattern), says("the host's"), "A profile in the host's AWS files, or in `credentials_file`."),
	k("credentials_file", aFile, says("the host's"), "In the format of `~/.aws/credentials`."),
}

var zoneShape = Section{Title: "A zone", By: "provider", Keys: []Key{
	k("provider", choice(model.ProviderBuiltin, model.ProviderRoute53, model.ProviderRFC2136, model.ProviderCommand), Default("builtin"),
		"Who answers for it. With `builtin`, the servers do."),
	k("resolvers", List{anAddress}, None, "Those that clients use."),
	k("name_servers", List{anAddress}, says("a public hosted zone's own; `server`"), "The authoritative servers. List secondaries here.",
		"route53", "rfc2136", "command"),
	k("check_every", Within("1s", "1d"), says("`%v` for `rfc2136`, else `%v`", RFC2136ZoneCheck, UsualZoneCheck),
		"How often the leader looks for changes by hand.", "route53", "rfc2136", "command"),
	k("zone_id", like(hostedZonePattern), says("found by name"), "The hosted zone.", "route53"),
	k("aws", awsShape, says("the file's"), "How Route 53 is reached.", "route53"),
	k("server", anAddress, needed, "The zone's primary.", "rfc2136"),
	k("tsig", tsigShape, needed, "The key that signs updates.", "rfc2136"),
	k("run", aHook, needed, "What [reads and changes the zone](dns.md#a-command).", "command"),
}}

var tsigShape = Section{Either: []string{"secret_file", "secret_env"}, Keys: append([]Key{
	k("name", aDomain, needed, "The key's name."),
	k("algorithm", choice("hmac-sha256", "hmac-sha1", "hmac-sha224", "hmac-sha384", "hmac-sha512"), Default("hmac-sha256"),
		"The key's algorithm."),
}, secretKeys("secret", "Its secret, in base64.")...)}

var repositoryShape = Section{Title: "A repository", Either: []string{"path", "s3"}, Keys: []Key{
	k("region", aName, None,
		"Where the data is kept. A service with a `residency` can use the repository only if this is set, and within it."),
	k("path", aDirectory, None, "One that exists, outside every `data_dir`. With several hosts, it is the same shared mount on each."),
	k("s3", s3Shape, None, "A bucket."),
}}

var s3Shape = Section{Keys: slices.Concat([]Key{
	k("bucket", like(BucketPattern), needed, "The bucket's name."),
	k("prefix", aText, None, "The part of the bucket to use: letters, digits and `._=-/`."),
	k("endpoint", aURL, says("AWS"), "Another S3 service."),
	k("region", like(regionPattern), says("the host's"), "The bucket's region at its provider, such as `sa-east-1`."),
	k("path_style", Flag{}, says("`true` with an `endpoint`"), "Whether the bucket goes in the URL's path, and not in its host."),
}, accessKeys, []Key{
	k("object_lock", objectLockShape, None, "The bucket must have Object Lock turned on."),
})}

var objectLockShape = keysOf(
	k("mode", choice(model.LockGovernance, model.LockCompliance), needed, "With `compliance`, nobody can lift a lock."),
	k("retain", Within("1s", "3650d"), needed, "How long after it is written an object cannot be removed."),
)

var channelShape = Section{Title: "A channel", By: "driver", Keys: slices.Concat([]Key{
	k("driver", choice(model.ChannelWebhook, model.ChannelSlack, model.ChannelPagerDuty, model.ChannelCommand, model.ChannelSNS), needed,
		"How a notification is sent."),
	k("url", aURL, says("required for `webhook`; PagerDuty's US service"), "Where it is sent.", "webhook", "pagerduty"),
}, secretKeys("secret", "The signing key, Slack's URL or the routing key. This or `secret_env` is required.", "webhook",
	"slack", "pagerduty"), []Key{
	k("run", aHook, needed, "What sends it.", "command"),
	k("topic_arn", like(snsTopicPattern), needed, "The topic, which also gives the region.", "sns"),
	k("aws", awsShape, says("the file's"), "How SNS is reached.", "sns"),
	k("on", List{choice(append(slices.Clip(model.AllTopics), "all")...)}, says("the first five"), "The topics that it takes."),
	k("services", List{aName}, says("all"), "The services that it is for."),
})}
