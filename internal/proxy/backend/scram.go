package backend

import (
	"bytes"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"net"
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/xdg-go/scram"

	"github.com/failoverd/failoverd/internal/api"
)

// scramProof is a client's side of SCRAM from its keys. The libraries' clients start from a password, which the proxy never has.
type scramProof struct {
	secret api.LoginSecret
	nonce  string
	// binding is the header of the first message, and the channel's data.
	binding []byte
	// said is the conversation that both sides sign.
	said   string
	mutual bool
}

func (p *scramProof) begin(conn net.Conn, offered []byte) pgproto3.Message {
	mechanism, header := "SCRAM-SHA-256", "n,,"
	var channel []byte
	if encrypted, ok := conn.(*tls.Conn); ok && bytes.Contains(offered, []byte("SCRAM-SHA-256-PLUS")) {
		if binding, err := scram.NewTLSServerEndpointBinding(new(encrypted.ConnectionState())); err == nil {
			mechanism, header, channel = "SCRAM-SHA-256-PLUS", "p=tls-server-end-point,,", binding.Data
		}
	}
	p.nonce, p.binding = rand.Text(), append([]byte(header), channel...)
	p.said = "n=,r=" + p.nonce
	return &pgproto3.SASLInitialResponse{AuthMechanism: mechanism, Data: []byte(header + p.said)}
}

func (p *scramProof) prove(challenge []byte) (pgproto3.Message, error) {
	nonce, _, _ := strings.Cut(string(challenge), ",")
	if !strings.HasPrefix(nonce, "r="+p.nonce) || len(p.secret.ClientKey) != sha256.Size {
		return nil, errors.New("PostgreSQL's SCRAM challenge is not for this login")
	}
	final := "c=" + base64.StdEncoding.EncodeToString(p.binding) + "," + nonce
	p.said += "," + string(challenge) + "," + final
	stored := sha256.Sum256(p.secret.ClientKey)
	proof := p.sign(stored[:])
	subtle.XORBytes(proof, proof, p.secret.ClientKey)
	return &pgproto3.SASLResponse{Data: []byte(final + ",p=" + base64.StdEncoding.EncodeToString(proof))}, nil
}

func (p *scramProof) check(final []byte) error {
	if p.mutual = hmac.Equal(final, []byte("v="+base64.StdEncoding.EncodeToString(p.sign(p.secret.ServerKey)))); !p.mutual {
		return errors.New("PostgreSQL did not show that it knows the password")
	}
	return nil
}

func (p *scramProof) sign(key []byte) []byte {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(p.said))
	return mac.Sum(nil)
}
