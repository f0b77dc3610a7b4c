package api

import (
	"slices"
	"strings"

	"github.com/failoverd/failoverd/internal/core/model"
)

// CheckConsent refuses the request unless it accepts every risk. The command is the one to which the flags would be added.
func (r ApplyRequest) CheckConsent(risks []model.Risk, command string) error {
	refusal := &model.Refusal{Rule: model.RuleConsent, Reason: "these changes need consent, so nothing was applied"}
	var flags []string
	for _, risk := range risks {
		if flags = append(flags, risk.Consent.Flag()); !slices.Contains(r.Accept, risk.Consent) {
			refusal.Details = append(refusal.Details, risk.What)
		}
	}
	if len(refusal.Details) == 0 {
		return nil
	}
	refusal.Command = command + " " + strings.Join(slices.Compact(flags), " ")
	return &model.Error{Code: model.CodeRefused, Message: refusal.Reason + ": " + strings.Join(refusal.Details, "; "), Refusal: refusal}
}
