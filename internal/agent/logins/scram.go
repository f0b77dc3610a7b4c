package logins

import (
	"crypto/subtle"
	"encoding/base64"
	"strings"

	"github.com/xdg-go/scram"

	"github.com/failoverd/failoverd/internal/api"
)

// longestFirst bounds what an exchange keeps for a client that has proved nothing.
const longestFirst = 1024

var errMalformed = refuse(protocolViolation, "malformed SCRAM message")

// beginSCRAM answers the client's first message. As in PostgreSQL, the user's name in that is ignored.
func (a attempt) beginSCRAM() ([]byte, verifier, error) {
	keys, failed, clientFirst := a.stored.scram, a.failed(), string(a.step.Response)
	if len(clientFirst) > longestFirst || len(a.step.Binding) > longestFirst {
		return nil, nil, errMalformed
	}
	server, err := scram.SHA256.NewServer(func(string) (scram.StoredCredentials, error) { return keys, nil })
	if err != nil {
		return nil, nil, err
	}
	talk := server.NewConversation()
	if len(a.step.Binding) > 0 {
		binding := scram.ChannelBinding{Type: scram.ChannelBindingTLSServerEndpoint, Data: a.step.Binding}
		talk = server.NewConversationWithChannelBinding(binding)
	}
	serverFirst, err := talk.Step(clientFirst)
	switch {
	case serverFirst == scram.ErrServerDoesSupportChannelBinding:
		return nil, nil, refuse(notAuthorized, "SCRAM channel binding negotiation error")
	case err != nil:
		return nil, nil, errMalformed
	case talk.AuthzID() != "":
		return nil, nil, refuse(notSupported, "client uses authorization identity, but it is not supported")
	}
	return []byte(serverFirst), func(response []byte) (api.LoginSecret, []byte, error) {
		serverFinal, err := talk.Step(string(response))
		switch {
		case serverFinal == scram.ErrChannelBindingsDontMatch:
			return api.LoginSecret{}, nil, refuse(notAuthorized, "SCRAM channel binding check failed")
		case serverFinal == scram.ErrInvalidProof:
			return api.LoginSecret{}, nil, failed
		case err != nil || !talk.Valid():
			return api.LoginSecret{}, nil, errMalformed
		}
		key, err := clientKey(keys.StoredKey, clientFirst, serverFirst, string(response))
		return api.LoginSecret{ClientKey: key}, []byte(serverFinal), err
	}, nil
}

// clientKey takes the key out of the proof of a valid exchange, as in RFC 5802. The library does so too, but keeps it.
func clientKey(storedKey []byte, clientFirst, serverFirst, clientFinal string) ([]byte, error) {
	const mark = ",p="
	bare, at := strings.SplitN(clientFirst, ",", 3)[2], strings.LastIndex(clientFinal, mark)
	key, err := base64.StdEncoding.DecodeString(clientFinal[at+len(mark):])
	if err != nil {
		return nil, errMalformed
	}
	subtle.XORBytes(key, key, sign(storedKey, bare+","+serverFirst+","+clientFinal[:at]))
	return key, nil
}
