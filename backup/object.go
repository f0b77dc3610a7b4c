package backup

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

	"github.com/failoverd/failoverd/internal/core/wal"
)

const (
	// pieceBytes is the most of a segment that one object holds.
	pieceBytes    = 16 << 20
	magic         = "failoverd-backup"
	formatVersion = 1
	// maxObjectBytes is more than any object that this package writes.
	maxObjectBytes = 32 << 20
	// headerBytes is enough for nearly every header.
	headerBytes = 4 << 10
	// maxHeaderBytes holds a lineage of some 25,000 timelines.
	maxHeaderBytes = 1 << 20
	// maxPieces come before the last of PostgreSQL's largest segment.
	maxPieces = 1<<30/pieceBytes - 1
)

// header is an object's first line, which is not encrypted.
type header struct {
	// Name is the object's key within its archive.
	Name string `json:"name"`
	// Recipient is the public key for which the payload is encrypted.
	Recipient string `json:"recipient,omitempty"`
	// Bytes and Digest describe the content; Stored is the digest of the payload.
	Bytes  int64  `json:"bytes,omitempty"`
	Digest digest `json:"digest,omitempty"`
	Stored digest `json:"stored,omitempty"`
	// PayloadBytes lets a listing show that an object is cut short. Older objects lack it.
	PayloadBytes int64 `json:"payload_bytes,omitempty"`
	// lineBytes is the length of the header as it was read.
	lineBytes int64

	Segment segmentInfo `json:"segment,omitzero"`
	Lineage Lineage     `json:"lineage,omitempty"`
	Backup  manifest    `json:"backup,omitzero"`
}

type segmentInfo struct {
	LastCommit time.Time `json:"last_commit,omitzero"`
	LastRecord LSN       `json:"last_record,omitzero"`
	// Pieces are the objects that hold a large segment's content up to this one's.
	Pieces []digest `json:"pieces,omitempty"`
}

type manifest struct {
	Backup
	SegmentBytes wal.SegmentSize `json:"segment_bytes"`
	Parts        int             `json:"parts"`
}

// possible reports whether a backup could have ended so.
func (m manifest) possible() bool {
	return m.SegmentBytes.Valid() && m.Parts > 0 && m.Bytes >= 0 && m.StoredBytes >= 0 &&
		m.Start.LSN < m.Stop.LSN && m.Start.Timeline <= m.Stop.Timeline
}

// digest is an XXH3-128 hash in hexadecimal.
type digest string

func (d digest) valid() bool {
	raw, err := hex.DecodeString(string(d))
	return err == nil && len(raw) == 16
}

func digestOf(sum xxh3.Uint128) digest {
	raw := sum.Bytes()
	return digest(hex.EncodeToString(raw[:]))
}

func (h header) line() ([]byte, error) {
	text, err := json.Marshal(h)
	if err != nil {
		return nil, err
	}
	line := frameHeader(formatVersion, text)
	if len(line) > maxHeaderBytes {
		return nil, fmt.Errorf("the header of %s has %d bytes, and the limit is %d", h.Name, len(line), maxHeaderBytes)
	}
	return line, nil
}

// frameHeader's checksum covers the version, so that damage to it is not taken
// for a later format.
func frameHeader(version int, text []byte) []byte {
	line := fmt.Appendf(nil, "%s %d %s", magic, version, text)
	return fmt.Appendf(line, " %08x\n", crc32.ChecksumIEEE(line))
}

// object is a header and the payload after it.
type object struct {
	header
	payload []byte
	// raw is both, as they are stored.
	raw []byte
}

// parseObject checks the header of the object that should be called name.
func parseObject(name string, data []byte) (object, error) {
	line, payload, _ := bytes.Cut(data, []byte("\n"))
	if len(line) >= maxHeaderBytes {
		return object{}, fmt.Errorf("%w: it has no header within the limit of %d MiB", ErrDamaged, maxHeaderBytes>>20)
	}
	fields := bytes.SplitN(line, []byte(" "), 3)
	const trailer = len(" 01234567")
	if len(fields) < 3 || len(fields[2]) < trailer {
		return object{}, fmt.Errorf("%w: it has no header", ErrDamaged)
	}
	version, _ := strconv.Atoi(string(fields[1]))
	text := fields[2][:len(fields[2])-trailer]
	if !bytes.HasPrefix(data, frameHeader(version, text)) {
		return object{}, fmt.Errorf("%w: its header fails its checksum", ErrDamaged)
	}
	if version != formatVersion {
		return object{}, fmt.Errorf("it has format %d and this release reads format %d; run the release that wrote it, or a later one",
			version, formatVersion)
	}
	o := object{header: header{lineBytes: int64(len(line)) + 1}, payload: payload, raw: data}
	if err := json.Unmarshal(text, &o.header); err != nil {
		return object{}, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	if o.Name != name {
		return object{}, fmt.Errorf("%w: it holds %.200q", ErrDamaged, o.Name)
	}
	if err := o.checkLimits(); err != nil {
		return object{}, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return o, nil
}

// checkLimits refuses what no writer makes. A checksum is no signature, and a few
// bytes of such a header could fill a disk.
func (h header) checkLimits() error {
	switch {
	case h.Bytes < 0 || h.Bytes > partBytes+blockBytes:
		return fmt.Errorf("it claims %d bytes of content, and the limit is %d MiB", h.Bytes, (partBytes+blockBytes)>>20)
	case len(h.Segment.Pieces) > maxPieces:
		return fmt.Errorf("it lists %d pieces, and the limit is %d", len(h.Segment.Pieces), maxPieces)
	case slices.ContainsFunc(h.Segment.Pieces, func(d digest) bool { return !d.valid() }):
		return errors.New("it lists a piece by something other than a digest")
	}
	for i, branch := range h.Lineage {
		if i > 0 && branch.Timeline <= h.Lineage[i-1].Timeline {
			return fmt.Errorf("its lineage has timeline %d after %d", branch.Timeline, h.Lineage[i-1].Timeline)
		}
	}
	return nil
}

func (o object) checkPayload() error {
	if bare := o.Stored == "" && len(o.payload) == 0; !bare && digestOf(xxh3.Hash128(o.payload)) != o.Stored {
		return fmt.Errorf("%w: it fails its checksum", ErrDamaged)
	}
	return nil
}

func (h header) checkRecipient(key Key) error {
	if key.owns(h.Recipient) {
		return nil
	}
	return h.checkKey(key)
}

func (h header) checkKey(key Key) error {
	switch {
	case h.Recipient != key.String():
		return fmt.Errorf("%w: it is encrypted for %.100s and the key given is %s; use the backup.key of the cluster that wrote it",
			ErrWrongKey, h.Recipient, key)
	case !key.CanRead():
		return fmt.Errorf("%w: the public key cannot read; use backup.key, which holds the private one", ErrWrongKey)
	}
	return nil
}

// identity tells the content of a whole file from any other.
func (h header) identity() digest {
	return digestOf(xxh3.HashString128(fmt.Sprint(h.Segment.Pieces, h.Digest)))
}
