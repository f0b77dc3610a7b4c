package model

// The safety rules. An intent stores the names of those that it overrides.
const (
	RuleMode           = "mode"
	RulePause          = "pause"
	RuleCooldown       = "cooldown"
	RuleHealthyTarget  = "healthy-target"
	RuleHealthyPrimary = "healthy-primary"
	RuleResidency      = "residency"
	RuleAllDown        = "all-down"
	// RuleRPO refuses a loss beyond the objective. To override it consents to losing any amount of writes.
	RuleRPO = "rpo"
	// RuleFencers refuses a promotion that no fencer vouches for.
	// To override it is to give one's word for the fencers, and for a suspended lease.
	RuleFencers = "fencers"
	// RuleUnlogged refuses a planned move that would empty unlogged tables.
	RuleUnlogged = "unlogged"
	// RuleApproval is no rule that a plan is put to, but says why a run is not going on.
	RuleApproval = "approval"
	// RuleConsent refuses a change whose risks have not been accepted.
	RuleConsent = "consent"
)

// Refusal is a safety rule's answer.
type Refusal struct {
	Rule    string   `json:"rule"`
	Reason  string   `json:"reason"`
	Details []string `json:"details,omitempty"`
	// WritesStopped says whether the primary has stopped taking writes.
	WritesStopped bool `json:"writes_stopped"`
	// Command goes ahead despite the rule. It is empty if nothing may.
	Command string `json:"command,omitempty"`
	// Answers come only with a dry run.
	Answers []Answer `json:"rules,omitempty"`
}

// Answer is what one safety rule says of a run.
type Answer struct {
	Rule    string  `json:"rule"`
	Verdict Verdict `json:"answer"`
	Reason  string  `json:"reason,omitempty"`
}

// Verdict is an [Answer] in one word.
type Verdict string

// The verdicts. A rule is not asked if another has left no target to ask about.
const (
	Allows     Verdict = "allows"
	Refuses    Verdict = "refuses"
	Overridden Verdict = "overridden"
	NotAsked   Verdict = "not-asked"
)
