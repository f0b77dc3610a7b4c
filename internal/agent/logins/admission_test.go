package logins

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/failoverd/failoverd/internal/engine/postgres/hba"
)

func TestBothAddressesMustBeAdmitted(t *testing.T) {
	words := strings.NewReplacer("CLIENT", "all all 198.51.100.0/24", "PROXY", "all all 192.0.2.1/32", "; ", "\n")
	for _, c := range []struct{ rules, user, client, proxy, want string }{
		{rules: "host CLIENT md5; host PROXY trust", want: "md5 plain=false"},
		{rules: "host CLIENT trust; host PROXY scram-sha-256", want: "scram-sha-256 plain=false"},
		{rules: "host CLIENT trust; host PROXY trust", want: "trust plain=false"},
		{rules: "host CLIENT md5; hostnossl PROXY md5", want: "md5 plain=true"},
		{rules: "host CLIENT md5; hostssl PROXY reject; host PROXY md5", want: "md5 plain=true"},
		{rules: "host PROXY trust", want: `no pg_hba.conf entry for host "198.51.100.7", user "app", database "shop", SSL encryption`},
		{rules: "hostnossl CLIENT trust; host PROXY trust", want: "no pg_hba.conf entry"},
		{rules: "host CLIENT md5", want: `"192.0.2.1", user "app", database "shop", SSL encryption; that is the proxy's address`},
		{rules: "host CLIENT md5; host PROXY trust", client: "::ffff:198.51.100.7", proxy: "::ffff:192.0.2.1", want: "md5 plain"},
		{rules: "host all all 127.0.0.1/8 trust; host PROXY md5", client: "127.0.0.1", want: "md5 plain"},
		{rules: "host all all ::1/128 md5; host all all all trust", client: "::1", proxy: "127.0.0.1", want: "md5 plain"},
		{rules: "hostssl CLIENT cert; host PROXY trust", want: "cert authentication cannot work through a proxy"},
		{rules: "host CLIENT trust; host PROXY ident", want: "ident authentication cannot work through a proxy"},
		{rules: `hostssl CLIENT md5 "clientcert"=verify-ca; host PROXY md5`, want: "clientcert cannot work through a proxy"},
		{rules: "host CLIENT novel; host all all all trust", want: "line 1 of failoverd_hba.conf may apply"},
		{rules: "host CLIENT ldap ldapserver=a; host PROXY ldap ldapserver=a", want: "ldap plain"},
		{rules: "host CLIENT ldap ldapserver=a; host PROXY ldap ldapserver=b", want: "same method and options"},
		{rules: "host CLIENT radius; host PROXY trust", want: "same method and options"},
		{rules: "host CLIENT md5; host PROXY password", want: "own line of pg_hba.conf asks for password"},
		{rules: "host all all all pam", want: "pam authentication cannot work"},
		{rules: "host all all all pam", client: "127.0.0.1", want: "pam plain"},
		{rules: "host all all all trust", user: "failoverd_agent", want: "rejects"},
		{rules: "host all all all trust", user: "failoverd_replicator_db9", want: "rejects"},
	} {
		client, proxy := as("app"), theProxy.Address
		if c.user != "" {
			client = as(c.user)
		}
		if c.client != "" {
			client.Address = netip.MustParseAddr(c.client)
		}
		if c.proxy != "" {
			proxy = netip.MustParseAddr(c.proxy)
		}
		way, err := admit(t.Context(), hba.Parse(words.Replace(c.rules), 15), hba.World{}, proxy, client, nil)
		got := fmt.Sprintf("%s plain=%v", way.method, way.plain)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}
