package seal

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"sync"

	"filippo.io/age"
	"github.com/klauspost/compress/zstd"
	"github.com/zeebo/xxh3"

	"github.com/failoverd/failoverd/backup"
)

const (
	// BlockBytes is the most content in one zstd frame. A block stays in the
	// processor's cache from being read to being encrypted.
	BlockBytes = 1 << 20
	// maxFrameBytes allows for a block that does not compress.
	maxFrameBytes = BlockBytes + 4<<10
	// framePrefix begins a skippable zstd frame of four bytes, which give the length
	// of the real frame after it.
	framePrefix = "\x50\x2A\x4D\x18\x04\x00\x00\x00"
	prefixBytes = len(framePrefix) + 4
	// maxWorkers bounds memory on a machine with many cores.
	maxWorkers = 6
)

// WorkerCount is how many objects to work on at once: as asked, or for zero one per core, up to a limit.
func WorkerCount(asked int) int {
	if asked <= 0 {
		asked = runtime.GOMAXPROCS(0)
	}
	return min(asked, maxWorkers)
}

var (
	compressor = sync.OnceValues(func() (*zstd.Encoder, error) {
		return zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(WorkerCount(0)),
			zstd.WithWindowSize(BlockBytes), zstd.WithLowerEncoderMem(true), zstd.WithEncoderCRC(false))
	})
	decompressor = sync.OnceValues(func() (*zstd.Decoder, error) {
		return zstd.NewReader(nil, zstd.WithDecoderConcurrency(WorkerCount(0)), zstd.WithDecoderMaxMemory(BlockBytes))
	})
	scratches = sync.Pool{New: func() any { return new(scratch) }}
)

// scratch is room for a block or a frame.
type scratch [prefixBytes + maxFrameBytes]byte

// sealer builds an object, block by block.
type sealer struct {
	key    Key
	out    bytes.Buffer // room for the header, then the payload
	cipher io.WriteCloser
	hash   *xxh3.Hasher
	bytes  int64
}

// newSealer makes room for a payload of the expected size.
func newSealer(key Key, expected int) (*sealer, error) {
	if err := key.Missing(); err != nil {
		return nil, err
	}
	s := &sealer{key: key, hash: xxh3.New()}
	s.out.Grow(2*HeaderBytes + expected)
	s.out.Write(make([]byte, HeaderBytes))
	var err error
	s.cipher, err = age.Encrypt(&s.out, key.recipient)
	return s, err
}

func (s *sealer) add(block []byte) error {
	encoder, err := compressor()
	if err != nil {
		return err
	}
	room := scratches.Get().(*scratch)
	defer scratches.Put(room)
	_, _ = s.hash.Write(block)
	s.bytes += int64(len(block))
	frame := encoder.EncodeAll(block, room[:prefixBytes])
	copy(frame, framePrefix)
	binary.LittleEndian.PutUint32(frame[len(framePrefix):], uint32(len(frame)-prefixBytes))
	_, err = s.cipher.Write(frame)
	return err
}

// close ends the payload. It returns the object with no name yet.
func (s *sealer) close() (Sealed, error) {
	if err := s.cipher.Close(); err != nil {
		return Sealed{}, err
	}
	buffer := s.out.Bytes()
	return Sealed{Header{
		Recipient: s.key.String(), Bytes: s.bytes, PayloadBytes: int64(len(buffer) - HeaderBytes),
		Digest: DigestOf(s.hash.Sum128()), Stored: DigestOf(xxh3.Hash128(buffer[HeaderBytes:])),
	}, buffer}, nil
}

// Bytes makes an object of content that is all at hand.
func Bytes(key Key, content []byte) (Sealed, error) {
	s, err := newSealer(key, len(content))
	if err != nil {
		return Sealed{}, err
	}
	for block := range slices.Chunk(content, BlockBytes) {
		if err := s.add(block); err != nil {
			return Sealed{}, err
		}
	}
	return s.close()
}

// Sealed is an object whose header can still change.
type Sealed struct {
	Header
	Buffer []byte
}

// Named returns the bytes to store. They are valid until the next call.
func (s Sealed) Named(name string) ([]byte, error) {
	s.Name = name
	line, err := s.Line()
	if err != nil || len(line) > HeaderBytes {
		return append(line, s.Buffer[HeaderBytes:]...), err
	}
	data := s.Buffer[HeaderBytes-len(line):]
	copy(data, line)
	return data, nil
}

// EachBlock decrypts the payload. A block is valid only until visit returns.
func (o Object) EachBlock(key Key, visit func(block []byte) error) error {
	decoder, err := decompressor()
	if err != nil {
		return err
	}
	plain, err := age.Decrypt(bytes.NewReader(o.payload), key.identity())
	if err != nil {
		return o.Damaged(err)
	}
	in, out := scratches.Get().(*scratch), scratches.Get().(*scratch)
	defer scratches.Put(in)
	defer scratches.Put(out)
	hash := xxh3.New()
	for done := int64(0); done < o.Bytes; {
		frame, err := readFrame(plain, in)
		if err != nil {
			return o.Damaged(err)
		}
		block, err := decoder.DecodeAll(frame, out[:0])
		if err != nil {
			return o.Damaged(err)
		}
		_, _ = hash.Write(block)
		done += int64(len(block))
		if err := visit(block); err != nil {
			return err
		}
	}
	if DigestOf(hash.Sum128()) != o.Digest {
		return o.Damaged(errors.New("its content fails its checksum"))
	}
	return nil
}

func readFrame(r io.Reader, room *scratch) ([]byte, error) {
	if _, err := io.ReadFull(r, room[:prefixBytes]); err != nil {
		return nil, err
	}
	length := binary.LittleEndian.Uint32(room[len(framePrefix):])
	if length > maxFrameBytes {
		return nil, fmt.Errorf("it has a frame of %d bytes", length)
	}
	_, err := io.ReadFull(r, room[:length])
	return room[:length], err
}

// Damaged returns a [backup.ErrDamaged] that names the object.
func (h Header) Damaged(cause error) error {
	return fmt.Errorf("%s: %w: %w", h.Name, backup.ErrDamaged, cause)
}

// WriteContent streams the WAL in an object whose payload has passed its checksum.
func (o Object) WriteContent(w io.Writer, key Key) error {
	if o.Bytes < 0 || o.Bytes > PieceBytes {
		return o.Damaged(errors.New("it is too large for WAL"))
	}
	return o.EachBlock(key, func(block []byte) error {
		_, err := w.Write(block)
		return err
	})
}

// Piece makes an object of the next blocks of a segment, and shows each to visit.
func Piece(key Key, file io.Reader, length int, visit func(block []byte)) (Sealed, error) {
	// Growing twice from here just holds a piece that does not compress.
	s, err := newSealer(key, length/4+length/256)
	if err != nil {
		return Sealed{}, err
	}
	room := scratches.Get().(*scratch)
	defer scratches.Put(room)
	block := room[:BlockBytes]
	for range length / BlockBytes {
		if _, err := io.ReadFull(file, block); err != nil {
			return Sealed{}, err
		}
		visit(block)
		if err := s.add(block); err != nil {
			return Sealed{}, err
		}
	}
	return s.close()
}
