package server

import (
	"fmt"
	"strings"

	"github.com/failoverd/failoverd/internal/config"
)

// consented has a line for the audit trail on each consent that a change has used.
func consented(risks []config.Risk) (lines []string) {
	for _, consent := range []config.Consent{config.CorruptionRisk, config.BackupLoss} {
		var accepted []string
		for _, risk := range risks {
			if risk.Consent == consent {
				accepted = append(accepted, risk.What)
			}
		}
		if len(accepted) > 0 {
			lines = append(lines, fmt.Sprintf("(with %s: %s)", consent.Flag(), strings.Join(accepted, "; ")))
		}
	}
	return lines
}
