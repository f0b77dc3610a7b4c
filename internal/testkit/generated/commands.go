package generated

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

// Commands writes the help of a command, and of all below it, as Markdown.
func Commands(cmd *cobra.Command) string {
	var page strings.Builder
	// A group's examples repeat those of its commands, and so does its summary.
	if group := cmd.HasParent() && cmd.HasSubCommands(); !group || cmd.Long != "" {
		level := "###"
		if !cmd.HasParent() {
			level = "##"
		}
		fmt.Fprintf(&page, "\n%s %s\n\n", level, cmd.CommandPath())
		for paragraph := range strings.SplitSeq(cmp.Or(cmd.Long, cmd.Short+"."), "\n\n") {
			if strings.HasPrefix(paragraph, " ") || strings.Contains(paragraph, "\n  ") {
				paragraph = "```\n" + paragraph + "\n```"
			}
			page.WriteString(paragraph + "\n\n")
		}
		if group {
			return strings.TrimSuffix(page.String(), "\n") + children(cmd)
		}
		page.WriteString("```\n" + usage(cmd) + "```\n")
	}
	return page.String() + children(cmd)
}

func usage(cmd *cobra.Command) string {
	text := strings.TrimSuffix(cmd.UseLine(), " [flags]")
	if cmd.HasSubCommands() {
		text += " COMMAND"
	}
	text += "\n" + cmd.LocalFlags().FlagUsages()
	if cmd.Example != "" {
		text += "\nExamples:\n" + cmd.Example + "\n"
	}
	return text
}

func children(cmd *cobra.Command) (text string) {
	for _, child := range cmd.Commands() {
		if !child.Hidden {
			text += Commands(child)
		}
	}
	return text
}
