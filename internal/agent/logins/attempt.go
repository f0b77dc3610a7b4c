package logins

import (
	"crypto/hmac"
	"crypto/rand"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/engine/postgres/hba"
)

// attempt is one step of a client whom the rules admit.
type attempt struct {
	step   api.LoginStep
	party  party
	role   role
	method api.LoginMethod
	stored stored
}

func newAttempt(proxy Proxy, step api.LoginStep, found role, way admission) attempt {
	c := step.Client
	a := attempt{step: step, role: found, party: party{proxy, string(c.User), string(c.Database), c.Address, c.TLS, c.Physical}}
	a.stored = storedOf(a.party.user, found)
	switch {
	case way.method == hba.Trust:
		a.method = api.LoginTrust
	case relayed(way.method):
		a.method = api.LoginRelayed
	case way.method == hba.Password:
		a.method = api.LoginPassword
	case way.method == hba.MD5 && (a.stored.md5 != nil || found.password == "" && found.prefersMD5):
		a.method = api.LoginMD5
	default:
		a.method = api.LoginSCRAM
	}
	if way.onlySCRAM {
		a.stored.md5 = nil
	}
	return a
}

func (a attempt) answer(open *exchanges) (api.LoginReply, error) {
	step := a.step
	switch {
	case step.Secret != nil:
		return a.conclude(*step.Secret, nil)
	case step.Exchange != "":
		return a.finish(open)
	case a.method == api.LoginTrust:
		return a.conclude(api.LoginSecret{}, nil)
	case a.method == api.LoginRelayed:
		return api.LoginReply{Method: a.method, Secret: &api.LoginSecret{}}, nil
	case a.method == api.LoginMD5 && len(step.Response) == 0:
		salt := make([]byte, 4)
		_, _ = rand.Read(salt) // It never fails.
		return a.challenge(open, salt, a.verifyMD5(salt)), nil
	case len(step.Response) == 0:
		return api.LoginReply{Method: a.method}, nil
	case a.method == api.LoginPassword:
		return a.conclude(api.LoginSecret{Password: step.Response}, nil)
	case a.method == api.LoginSCRAM:
		first, verify, err := a.beginSCRAM()
		if err != nil {
			return api.LoginReply{}, err
		}
		return a.challenge(open, first, verify), nil
	}
	return api.LoginReply{}, errStale
}

var errStale = refuse(connectionFailure, "the login took too long, or the server changed during it; connect again")

func (a attempt) challenge(open *exchanges, challenge []byte, verify verifier) api.LoginReply {
	id := open.add(exchange{party: a.party, method: a.method, verify: verify})
	return api.LoginReply{Method: a.method, Challenge: challenge, Exchange: id}
}

func (a attempt) finish(open *exchanges) (api.LoginReply, error) {
	begun, found := open.take(a.step.Exchange, a.party)
	if !found || begun.method != a.method {
		return api.LoginReply{}, errStale
	}
	shown, final, err := begun.verify(a.step.Response)
	if err != nil {
		return api.LoginReply{}, err
	}
	return a.conclude(shown, final)
}

func (a attempt) verifyMD5(salt []byte) verifier {
	hash, failed := a.stored.md5, a.failed()
	return func(response []byte) (api.LoginSecret, []byte, error) {
		if matches := hmac.Equal(response, append([]byte("md5"), md5Hex(hash, salt)...)); !matches || hash == nil {
			return api.LoginSecret{}, nil, failed
		}
		return api.LoginSecret{MD5: hash}, nil, nil
	}
}

// conclude lets a client in if what it has shown fits the role as that is now.
func (a attempt) conclude(shown api.LoginSecret, final []byte) (api.LoginReply, error) {
	reply := api.LoginReply{Method: a.method, Challenge: final, Secret: &api.LoginSecret{}}
	switch {
	case a.method == api.LoginTrust:
	case len(shown.Password) == 0 && (a.method == api.LoginPassword || a.method == api.LoginRelayed):
		return api.LoginReply{}, a.failed()
	case a.method == api.LoginRelayed:
		// Nothing is proved until PostgreSQL has asked for the password, so nothing is said of the role.
		return reply, nil
	default:
		var fits bool
		if *reply.Secret, fits = a.stored.open(a.party.user, shown); !fits {
			return api.LoginReply{}, a.failed()
		}
	}
	if !a.role.exists {
		return api.LoginReply{}, refuse(notAuthorized, "role %s does not exist", named(a.party.user))
	} else if !a.role.canLogin {
		return api.LoginReply{}, refuse(notAuthorized, "role %s is not permitted to log in", named(a.party.user))
	}
	return reply, nil
}

func (a attempt) failed() error {
	return refuse(wrongPassword, "password authentication failed for user %s", named(a.party.user))
}
