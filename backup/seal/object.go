// Package seal is the format of a stored object: a plain header, and content that is compressed and encrypted for a key.
package seal

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strconv"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/internal/core/wal"
)

const (
	// PieceBytes is the most of a segment that one object holds.
	PieceBytes    = 16 << 20
	magic         = "failoverd-backup"
	formatVersion = 1
	// MaxObjectBytes is more than any object that this package writes.
	MaxObjectBytes = 32 << 20
	// HeaderBytes is enough for nearly every header.
	HeaderBytes = 4 << 10
	// MaxHeaderBytes holds a lineage of some 25,000 timelines.
	MaxHeaderBytes = 1 << 20
	// maxPieces come before the last of PostgreSQL's largest segment.
	maxPieces = 1<<30/PieceBytes - 1
)

// Header is an object's first line, which is not encrypted.
type Header struct {
	// Name is the object's key within its archive.
	Name string `json:"name"`
	// Recipient is the public key for which the payload is encrypted.
	Recipient string `json:"recipient,omitempty"`
	// Bytes and Digest describe the content; Stored is the digest of the payload.
	Bytes  int64  `json:"bytes,omitempty"`
	Digest Digest `json:"digest,omitempty"`
	Stored Digest `json:"stored,omitempty"`
	// PayloadBytes lets a listing show that an object is cut short. Older objects lack it.
	PayloadBytes int64 `json:"payload_bytes,omitempty"`
	// LineBytes is the length of the header as it was read.
	LineBytes int64 `json:"-"`

	Segment segmentInfo    `json:"segment,omitzero"`
	Lineage backup.Lineage `json:"lineage,omitempty"`
	Backup  Manifest       `json:"backup,omitzero"`
}

type segmentInfo struct {
	LastCommit time.Time  `json:"last_commit,omitzero"`
	LastRecord backup.LSN `json:"last_record,omitzero"`
	// Pieces are the objects that hold a large segment's content up to this one's.
	Pieces []Digest `json:"pieces,omitempty"`
}

// Manifest describes a backup, in the header of the object that makes it count as complete.
type Manifest struct {
	backup.Backup
	SegmentBytes wal.SegmentSize `json:"segment_bytes"`
	Parts        int             `json:"parts"`
}

// Possible reports whether a backup could have ended so.
func (m Manifest) Possible() bool {
	return m.SegmentBytes.Valid() && m.Parts > 0 && m.Bytes >= 0 && m.StoredBytes >= 0 &&
		m.Start.LSN < m.Stop.LSN && m.Start.Timeline <= m.Stop.Timeline
}

// Digest is an XXH3-128 hash in hexadecimal.
type Digest string

func (d Digest) valid() bool {
	raw, err := hex.DecodeString(string(d))
	return err == nil && len(raw) == 16
}

// DigestOf writes a hash as a header has it.
func DigestOf(sum xxh3.Uint128) Digest {
	raw := sum.Bytes()
	return Digest(hex.EncodeToString(raw[:]))
}

// Line returns the header as it is stored. With no payload, that is the whole object.
func (h Header) Line() ([]byte, error) {
	text, err := json.Marshal(h)
	if err != nil {
		return nil, err
	}
	line := frameHeader(formatVersion, text)
	if len(line) > MaxHeaderBytes {
		return nil, fmt.Errorf("the header of %s has %d bytes, and the limit is %d", h.Name, len(line), MaxHeaderBytes)
	}
	return line, nil
}

// frameHeader's checksum covers the version, so that damage to it is not taken
// for a later format.
func frameHeader(version int, text []byte) []byte {
	line := fmt.Appendf(nil, "%s %d %s", magic, version, text)
	return fmt.Appendf(line, " %08x\n", crc32.ChecksumIEEE(line))
}

// Object is a header and the payload after it.
type Object struct {
	Header
	payload []byte
	// Raw is both, as they are stored.
	Raw []byte
}

// ParseObject checks the header of the object that should be called name.
func ParseObject(name string, data []byte) (Object, error) {
	line, payload, _ := bytes.Cut(data, []byte("\n"))
	if len(line) >= MaxHeaderBytes {
		return Object{}, fmt.Errorf("%w: it has no header within the limit of %d MiB", backup.ErrDamaged, MaxHeaderBytes>>20)
	}
	fields := bytes.SplitN(line, []byte(" "), 3)
	const trailer = len(" 01234567")
	if len(fields) < 3 || len(fields[2]) < trailer {
		return Object{}, fmt.Errorf("%w: it has no header", backup.ErrDamaged)
	}
	version, _ := strconv.Atoi(string(fields[1]))
	text := fields[2][:len(fields[2])-trailer]
	if !bytes.HasPrefix(data, frameHeader(version, text)) {
		return Object{}, fmt.Errorf("%w: its header fails its checksum", backup.ErrDamaged)
	}
	if version != formatVersion {
		return Object{}, fmt.Errorf("it has format %d and this release reads format %d; run the release that wrote it, or a later one",
			version, formatVersion)
	}
	o := Object{Header: Header{LineBytes: int64(len(line)) + 1}, payload: payload, Raw: data}
	if err := json.Unmarshal(text, &o.Header); err != nil {
		return Object{}, fmt.Errorf("%w: %w", backup.ErrDamaged, err)
	}
	if o.Name != name {
		return Object{}, fmt.Errorf("%w: it holds %.200q", backup.ErrDamaged, o.Name)
	}
	if err := o.checkLimits(); err != nil {
		return Object{}, fmt.Errorf("%w: %w", backup.ErrDamaged, err)
	}
	return o, nil
}

// checkLimits refuses what no writer makes. A checksum is no signature, and a few
// bytes of such a header could fill a disk.
func (h Header) checkLimits() error {
	switch {
	case h.Bytes < 0 || h.Bytes > partBytes+BlockBytes:
		return fmt.Errorf("it claims %d bytes of content, and the limit is %d MiB", h.Bytes, (partBytes+BlockBytes)>>20)
	case len(h.Segment.Pieces) > maxPieces:
		return fmt.Errorf("it lists %d pieces, and the limit is %d", len(h.Segment.Pieces), maxPieces)
	case slices.ContainsFunc(h.Segment.Pieces, func(d Digest) bool { return !d.valid() }):
		return errors.New("it lists a piece by something other than a digest")
	}
	for i, branch := range h.Lineage {
		if i > 0 && branch.Timeline <= h.Lineage[i-1].Timeline {
			return fmt.Errorf("its lineage has timeline %d after %d", branch.Timeline, h.Lineage[i-1].Timeline)
		}
	}
	return nil
}

// CheckPayload fails with [backup.ErrDamaged] unless the payload matches its checksum. It needs no key.
func (o Object) CheckPayload() error {
	if bare := o.Stored == "" && len(o.payload) == 0; !bare && DigestOf(xxh3.Hash128(o.payload)) != o.Stored {
		return fmt.Errorf("%w: it fails its checksum", backup.ErrDamaged)
	}
	return nil
}

// CheckRecipient fails with [backup.ErrWrongKey] if the object belongs to another key. The public key is enough.
func (h Header) CheckRecipient(key Key) error {
	if key.Owns(h.Recipient) {
		return nil
	}
	return h.CheckKey(key)
}

// CheckKey fails with [backup.ErrWrongKey] unless the key can decrypt the object.
func (h Header) CheckKey(key Key) error {
	switch {
	case h.Recipient != key.String():
		return fmt.Errorf("%w: it is encrypted for %.100s and the key given is %s; use the backup.key of the cluster that wrote it",
			backup.ErrWrongKey, h.Recipient, key)
	case !key.CanRead():
		return fmt.Errorf("%w: the public key cannot read; use backup.key, which holds the private one", backup.ErrWrongKey)
	}
	return nil
}

// Identity tells the content of a whole file from any other.
func (h Header) Identity() Digest {
	return DigestOf(xxh3.HashString128(fmt.Sprint(h.Segment.Pieces, h.Digest)))
}
