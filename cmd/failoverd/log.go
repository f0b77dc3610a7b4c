//go:build linux

package main

import (
	"errors"
	"fmt"
	"log/slog"
	"os"

	"github.com/spf13/cobra"
)

// logFlags say how a daemon logs.
type logFlags struct {
	format logFormat
	level  logLevel
}

func (f *logFlags) addTo(cmd *cobra.Command) *cobra.Command {
	f.format, f.level = "text", "info"
	cmd.Flags().Var(&f.format, "log-format", "how lines are written: text or json")
	cmd.Flags().Var(&f.level, "log-level", "the least that is logged: debug, info, warn or error")
	cmd.PreRun = func(*cobra.Command, []string) { f.start() }
	return cmd
}

func (f *logFlags) start() {
	options := &slog.HandlerOptions{Level: logLevels[f.level]}
	var handler slog.Handler = slog.NewTextHandler(os.Stderr, options)
	if f.format == "json" {
		handler = slog.NewJSONHandler(os.Stderr, options)
	}
	slog.SetDefault(slog.New(handler))
}

// logAs names the member in the default logger too, which panicking handlers use.
func logAs(member slog.Attr) *slog.Logger {
	slog.SetDefault(slog.With(member))
	return slog.Default()
}

// report writes the error that ends the process, as JSON once the log is.
func report(err error) {
	if _, isJSON := slog.Default().Handler().(*slog.JSONHandler); isJSON {
		slog.Error("failoverd stops", "error", err)
	} else {
		fmt.Fprintln(os.Stderr, "failoverd:", err)
	}
}

type logFormat string

func (f logFormat) String() string { return string(f) }
func (logFormat) Type() string     { return "format" }

func (f *logFormat) Set(text string) error {
	if text != "text" && text != "json" {
		return errors.New("expected text or json")
	}
	*f = logFormat(text)
	return nil
}

type logLevel string

var logLevels = map[logLevel]slog.Level{"debug": slog.LevelDebug, "info": slog.LevelInfo, "warn": slog.LevelWarn, "error": slog.LevelError}

func (l logLevel) String() string { return string(l) }
func (logLevel) Type() string     { return "level" }

func (l *logLevel) Set(text string) error {
	if _, ok := logLevels[logLevel(text)]; !ok {
		return errors.New("expected debug, info, warn or error")
	}
	*l = logLevel(text)
	return nil
}
