package console

import (
	"errors"
	"fmt"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/platform/yamltree"
	"github.com/failoverd/failoverd/internal/ui/render"
)

// The exit codes.
const (
	ExitOK          = 0
	ExitFailed      = 1
	ExitUsage       = 2
	exitRefused     = 3
	exitUnreachable = 4
)

// The codes of errors that arise in drctl itself.
const (
	codeFailed  model.Code = "failed"
	CodeTimeout model.Code = "timeout"
)

// ErrReported fails a command whose output has already said why.
var ErrReported = errors.New("failed")

// UsageErrorf is an error in what the user has typed.
func UsageErrorf(format string, args ...any) error {
	return model.Errorf(model.CodeInvalid, format, args...)
}

// Failure is an error as --json prints it.
type Failure struct {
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

// Classify gives an error its code and its exit code.
func Classify(err error) Failure {
	f := Failure{Code: codeFailed, Message: err.Error(), ExitCode: ExitFailed}
	if problems, ok := errors.AsType[yamltree.Errors](err); ok {
		f.Code, f.Problems = model.CodeInvalid, problems
	} else if apiErr, ok := errors.AsType[*model.Error](err); ok {
		f.Code, f.Refusal = apiErr.Code, apiErr.Refusal
	}
	switch f.Code {
	case model.CodeInvalid, model.CodeTooLarge, model.CodeNotFound:
		f.ExitCode = ExitUsage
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

// Report prints an error and returns its exit code.
func (a *Console) Report(err error) int {
	f := Classify(err)
	switch {
	case errors.Is(err, ErrReported):
	case a.JSON && a.Emit(map[string]Failure{"error": f}) == nil:
	case f.Refusal != nil:
		render.Refusal(a.Stderr, *f.Refusal)
	case f.Problems != nil:
		fmt.Fprintln(a.Stderr, render.CleanLines(f.Message))
	default:
		fmt.Fprintln(a.Stderr, render.Paint(a.Stderr, "error")+":", render.CleanLines(f.Message))
	}
	return f.ExitCode
}
