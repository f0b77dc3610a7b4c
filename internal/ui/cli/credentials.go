package cli

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/identity/nodedir"
	"github.com/failoverd/failoverd/internal/identity/pki"
	"github.com/failoverd/failoverd/internal/ui/cli/console"
	"github.com/failoverd/failoverd/internal/ui/render"
)

func credentialsCommand(a *console.Console) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "credentials",
		Short: "Issue, renew, revoke and list operators' and viewers' credentials",
		Example: `  drctl credentials issue on-call --role operator --out on-call
  drctl credentials list
  drctl credentials revoke on-call`,
	}
	cmd.AddCommand(issueCommand(a), renewCommand(a), revokeCommand(a), listCredentialsCommand(a))
	return cmd
}

// signerDir opens the user's directory if it can sign a person's certificate.
func signerDir(a *console.Console) (nodedir.Dir, error) {
	dir, err := a.OpenDir()
	if err == nil && dir.Identity.Role != model.RoleAdmin {
		err = model.Errorf(model.CodeForbidden, "the %s role may not sign credentials; use the admin directory", dir.Identity.Role)
	}
	return dir, err
}

// register records a certificate with the cluster, and keeps the answer in result.
func register(ctx context.Context, client *api.Client, renewal bool, result *model.Credential) nodedir.Register {
	return func(cert pki.Certificate) (err error) {
		person := model.Credential{Name: cert.Identity.Name, Role: cert.Identity.Role, Key: cert.Key(), Expires: cert.Expires()}
		*result, err = api.Do[model.Credential](ctx, client, api.RouteRecordCredential,
			model.CredentialRequest{Credential: person, Renewal: renewal})
		return err
	}
}

func issueCommand(a *console.Console) *cobra.Command {
	var role, out string
	cmd := &cobra.Command{
		Use:   "issue NAME --role operator|viewer --out DIR",
		Short: "Make a directory with credentials for one person or program",
		Long: `Make a directory with credentials that last a year. The history names their
holder. The key is made here and goes nowhere else, so hand the directory over
as you would a password. A name that is in use must be revoked first.`,
		Example: `  drctl credentials issue on-call --role operator --out on-call
  drctl credentials issue dashboard --role viewer --out /etc/dashboard/drctl --yes`,
		Args: cobra.ExactArgs(1),
		RunE: a.Online(func(cmd *cobra.Command, client *api.Client, args []string) error {
			who := model.Identity{Role: model.Role(role), Name: model.MemberName(args[0])}
			if err := api.CheckPerson(who.Name, who.Role); err != nil {
				return err
			}
			if out == "" {
				return console.UsageErrorf("--out is missing; expected a directory to make, such as %s", who.Name)
			} else if _, err := os.Lstat(out); err == nil {
				return console.UsageErrorf("%s exists already; choose a new directory", out)
			}
			dir, err := signerDir(a)
			if err != nil {
				return err
			}
			if err := a.Confirm(fmt.Sprintf("issue %s credentials to %s", who.Role, who.Name)); err != nil {
				return err
			}
			var person model.Credential
			if err := dir.Issue(who, out, register(cmd.Context(), client, false, &person)); err != nil {
				return err
			}
			return a.Done(person, "issued %s credentials to %s, valid until %s; to use them:\n  export DRCTL_DIR=%s",
				who.Role, who.Name, render.Time(person.Expires), render.Clean(out))
		}),
	}
	cmd.Flags().StringVar(&role, "role", "", "operator or viewer")
	cmd.Flags().StringVar(&out, "out", "", "the directory to make, which must not exist")
	return cmd
}

func renewCommand(a *console.Console) *cobra.Command {
	return &cobra.Command{
		Use:   "renew DIR",
		Short: "Give an operator's or a viewer's credentials another year",
		Long: `Replace node.crt in an operator's or a viewer's directory, even if it has
expired. The key stays. DIR needs no other file, so its holder can send you
node.crt, which is no secret, and get the new one back.`,
		Example: `  drctl credentials renew on-call
  drctl credentials renew nodes/viewer --yes`,
		Args: cobra.ExactArgs(1),
		RunE: a.Online(func(cmd *cobra.Command, client *api.Client, args []string) error {
			dir, err := signerDir(a)
			if err != nil {
				return err
			}
			old, err := dir.Inspect(args[0])
			if err != nil {
				return console.UsageErrorf("%v", err)
			}
			who := old.Identity
			if who.Role.IsMember() || who.Role == model.RoleAdmin {
				return console.UsageErrorf("%s is the directory of %s, which renews its own certificate", args[0], who)
			}
			if err := a.Confirm(fmt.Sprintf("renew the %s credentials of %s", who.Role, who.Name)); err != nil {
				return err
			}
			var person model.Credential
			if err := dir.Renew(old, args[0], register(cmd.Context(), client, true, &person)); err != nil {
				return err
			}
			return a.Done(person, "renewed the credentials of %s until %s; only node.crt has changed",
				who.Name, render.Time(person.Expires))
		}),
	}
}

func revokeCommand(a *console.Console) *cobra.Command {
	return &cobra.Command{
		Use:   "revoke NAME",
		Short: "Shut an operator or a viewer out",
		Long: `Shut every certificate of a name out for good, also on open connections. The
names operator and viewer are the directories that drctl init made.`,
		Example: `  drctl credentials revoke on-call
  drctl credentials revoke operator --yes`,
		Args: cobra.ExactArgs(1),
		RunE: a.Online(func(cmd *cobra.Command, client *api.Client, args []string) error {
			name := args[0]
			if err := api.CheckPersonName(model.MemberName(name)); err != nil {
				return err
			}
			if err := a.Confirm("revoke the credentials of " + name); err != nil {
				return err
			}
			person, err := api.Do[model.Credential](cmd.Context(), client, api.RouteRevokeCredential.With(name), api.Empty{})
			if err != nil {
				return err
			}
			return a.Done(person, "revoked the credentials of %s", name)
		}),
	}
}

func listCredentialsCommand(a *console.Console) *cobra.Command {
	return &cobra.Command{
		Use:   "list",
		Short: "List operators and viewers",
		Long:  "List operators and viewers. The cluster does not know when those that drctl init\nmade expire, until they are renewed.",
		Example: `  drctl credentials list
  drctl credentials list --json`,
		Args: cobra.NoArgs,
		RunE: a.Online(func(cmd *cobra.Command, client *api.Client, _ []string) error {
			people, err := api.Do[[]model.Credential](cmd.Context(), client, api.RouteCredentials, api.Empty{})
			if err != nil {
				return err
			}
			rows := [][]string{{"NAME", "ROLE", "EXPIRES", "STATE"}}
			for _, person := range people {
				expires, state := "-", "valid"
				if !person.Expires.IsZero() {
					if expires = render.Time(person.Expires); time.Now().After(person.Expires) {
						state = "expired"
					}
				}
				if !person.Revoked.IsZero() {
					state = "revoked at " + render.Time(person.Revoked)
				}
				rows = append(rows, []string{string(person.Name), string(person.Role), expires, state})
			}
			render.Table(a.Human(), "", rows)
			return a.Emit(console.OrEmpty(people))
		}),
	}
}
