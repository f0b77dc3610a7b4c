package pki

import (
	"crypto/tls"
	"fmt"
	"testing"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

func issuerOf(ca *Authority) *Authority { return must.Get(LoadAuthority(must.Get(ca.NewIssuer("s1")))) }

// expired returns credentials that ran out an hour ago.
func expired(ca *Authority, identity model.Identity) *Credentials {
	return must.Get(ca.WithLifetime(-time.Hour).Credentials(identity))
}

func TestRenewalChangesOnlyTheDatesAndReachesSettingsInUse(t *testing.T) {
	ca := must.Get(NewAuthority("shop"))
	pair := must.Get(ca.WithLifetime(time.Hour).Issue(db1, "10.0.0.1", "db.example.com"))
	creds := must.Get(Load(ca.KeyPair().Cert, pair))
	old, settings := creds.Certificate(), creds.ServerTLS()

	pair.Cert = must.Get(issuerOf(ca).Renew(old))
	if err := creds.SwitchTo(must.Get(Load(ca.KeyPair().Cert, pair))); err != nil {
		t.Fatal(err)
	}
	describe := func(c Certificate) string {
		return fmt.Sprint(c.Identity, c.Key(), c.Lifetime(), c.leaf.DNSNames, c.leaf.IPAddresses, c.leaf.ExtKeyUsage)
	}
	shown := Certificate{db1, must.Get(settings.GetCertificate(nil)).Leaf}
	if shown.Equal(old) || describe(shown) != describe(old) {
		t.Errorf("got %s, want another of %s", describe(shown), describe(old))
	}
	if got := connect(t, must.Get(ca.Credentials(s1)).ClientTLS(db1), settings); got != (outcome{caller: s1}) {
		t.Errorf("got %+v", got)
	}
	for what, other := range map[string]*Credentials{
		"another member's": must.Get(ca.Credentials(s1)), "an expired": expired(ca, db1),
		"another cluster's": must.Get(must.Get(NewAuthority("shop")).Credentials(db1)),
	} {
		if creds.SwitchTo(other) == nil {
			t.Errorf("%s certificate was adopted", what)
		}
	}
}

func TestIssuerCannotMakeAPerson(t *testing.T) {
	ca := must.Get(NewAuthority("shop"))
	server := must.Get(ca.Credentials(s1))
	for _, role := range []model.Role{model.RoleAdmin, model.RoleOperator, model.RoleViewer} {
		pair := must.Get(issuerOf(ca).Issue(model.Identity{Role: role, Name: "x"}))
		client := server.ClientTLS(s1)
		client.GetClientCertificate, client.Certificates = nil, []tls.Certificate{must.Get(tls.X509KeyPair(pair.Cert, pair.Key))}
		wantExplanation(t, connect(t, client, server.ServerTLS()).serverErr,
			fmt.Sprintf(`the certificate of "%s:x" was signed by a server, and only the authority may sign a person's`, role))
	}
}

func TestExpiredCertificateIsGoodOnlyForARenewal(t *testing.T) {
	ca := must.Get(NewAuthority("shop"))
	server, late := must.Get(ca.Credentials(s1)), expired(ca, db1)
	if got := connect(t, late.ClientTLS(s1), server.ServerTLS()); got.clientErr == nil || got.serverErr == nil {
		t.Errorf("got %+v", got)
	}
	got := connect(t, late.RenewalTLS(s1), server.ServerTLS())
	wantExplanation(t, got.serverErr, "the peer showed no certificate of this cluster")
	if got.clientErr != nil {
		t.Error(got.clientErr)
	}

	stranger := expired(must.Get(NewAuthority("shop")), db1)
	stranger.cluster, stranger.roots = server.cluster, server.roots
	if got := connect(t, stranger.RenewalTLS(s1), server.ServerTLS()); got.clientErr == nil {
		t.Error("another cluster's member could ask for a renewal")
	}
}

func TestProlongedAuthorityAndTheOldTrustEachOther(t *testing.T) {
	old := must.Get(NewAuthority("shop"))
	if must.Get(old.Prolonged(time.Now())) != old {
		t.Error("a new authority was prolonged")
	}
	next := must.Get(old.Prolonged(time.Now().AddDate(authorityYears, -6, 0)))
	if !next.signer.Leaf.NotAfter.After(old.signer.Leaf.NotAfter) || !next.AllowsIssuers() || next.HasIssuer(issuerOf(old).KeyPair()) {
		t.Errorf("the authority lasts until %s", next.signer.Leaf.NotAfter)
	}
	client := must.Get(Load(old.KeyPair().Cert, must.Get(issuerOf(old).Issue(db1))))
	server := must.Get(Load(next.KeyPair().Cert, must.Get(issuerOf(next).Issue(s1))))
	if got := connect(t, client.ClientTLS(s1), server.ServerTLS()); got != (outcome{caller: db1}) {
		t.Errorf("got %+v", got)
	}
}
