package cli

import (
	"errors"
	"fmt"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/platform/yamltree"
	"github.com/failoverd/failoverd/internal/ui/render"
)

// The exit codes.
const (
	exitOK          = 0
	exitFailed      = 1
	exitUsage       = 2
	exitRefused     = 3
	exitUnreachable = 4
)

// The codes of errors that arise in drctl itself.
const (
	codeFailed  model.Code = "failed"
	codeTimeout model.Code = "timeout"
)

// errReported fails a command whose output has already said why.
var errReported = errors.New("failed")

func usageErrorf(format string, args ...any) error {
	return model.Errorf(model.CodeInvalid, format, args...)
}

// failure is an error as --json prints it.
type failure struct {
	Code     model.Code      `json:"code"`
	Message  string          `json:"message"`
	ExitCode int             `json:"exit_code"`
	Refusal  *model.Refusal  `json:"refusal,omitempty"`
	Problems yamltree.Errors `json:"problems,omitempty"`
}

type exitCoder interface {
	error
	ExitCode() int
}

func classify(err error) failure {
	f := failure{Code: codeFailed, Message: err.Error(), ExitCode: exitFailed}
	if problems, ok := errors.AsType[yamltree.Errors](err); ok {
		f.Code, f.Problems = model.CodeInvalid, problems
	} else if apiErr, ok := errors.AsType[*model.Error](err); ok {
		f.Code, f.Refusal = apiErr.Code, apiErr.Refusal
	}
	switch f.Code {
	case model.CodeInvalid, model.CodeTooLarge, model.CodeNotFound:
		f.ExitCode = exitUsage
	case model.CodeRefused:
		f.ExitCode = exitRefused
	case model.CodeUnavailable:
		f.ExitCode = exitUnreachable
	}
	// Not down the chain, where a child process's error has such a method too.
	if coder, ok := err.(exitCoder); ok && coder.ExitCode() > 0 { //nolint:errorlint // See above.
		f.ExitCode = coder.ExitCode()
	}
	return f
}

// report prints an error and returns its exit code.
func (a *app) report(err error) int {
	f := classify(err)
	switch {
	case errors.Is(err, errReported):
	case a.json && a.emit(map[string]failure{"error": f}) == nil:
	case f.Refusal != nil:
		render.Refusal(a.stderr, *f.Refusal)
	case f.Problems != nil:
		fmt.Fprintln(a.stderr, render.CleanLines(f.Message))
	default:
		fmt.Fprintln(a.stderr, render.Paint(a.stderr, "error")+":", render.CleanLines(f.Message))
	}
	return f.ExitCode
}
