//go:build linux

package main

import (
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// logFlags say how a daemon logs.
type logFlags struct{ format, level choice }

func (f *logFlags) addTo(cmd *cobra.Command) *cobra.Command {
	f.format = choice{"format", "text", []string{"text", "json"}}
	f.level = choice{"level", "info", []string{"debug", "info", "warn", "error"}}
	cmd.Flags().Var(&f.format, "log-format", "how lines are written: text or json")
	cmd.Flags().Var(&f.level, "log-level", "the least that is logged: debug, info, warn or error")
	cmd.PreRun = func(*cobra.Command, []string) { f.start() }
	return cmd
}

func (f *logFlags) start() {
	options := &slog.HandlerOptions{Level: logLevels[f.level.chosen]}
	var handler slog.Handler = slog.NewTextHandler(os.Stderr, options)
	if f.format.chosen == "json" {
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

var logLevels = map[string]slog.Level{"debug": slog.LevelDebug, "info": slog.LevelInfo, "warn": slog.LevelWarn, "error": slog.LevelError}

// choice is a flag that takes one of a few words.
type choice struct {
	kind, chosen string
	options      []string
}

func (c *choice) String() string { return c.chosen }
func (c *choice) Type() string   { return c.kind }

func (c *choice) Set(text string) error {
	if last := len(c.options) - 1; !slices.Contains(c.options, text) {
		return fmt.Errorf("expected %s or %s", strings.Join(c.options[:last], ", "), c.options[last])
	}
	c.chosen = text
	return nil
}
