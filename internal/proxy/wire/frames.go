// Package wire frames the messages of PostgreSQL's protocol without decoding them, in buffers of a fixed size.
package wire

import (
	"bufio"
	"encoding/binary"
	"io"
	"sync"

	"github.com/jackc/pgx/v5/pgproto3"
)

// HeaderSize is that of a message's kind and length.
const HeaderSize = 5

// Reader reads messages. What it returns is good until its next call.
type Reader struct{ *bufio.Reader }

// NewReader returns one with a buffer of a size.
func NewReader(from io.Reader, size int) Reader { return Reader{bufio.NewReaderSize(from, size)} }

// Header returns the kind of the next message and its size with the header, and consumes nothing.
func (r Reader) Header() (kind byte, size int, err error) {
	header, err := r.Peek(HeaderSize)
	if err != nil {
		return 0, 0, err
	}
	length := int32(binary.BigEndian.Uint32(header[1:]))
	if length < HeaderSize-1 {
		return 0, 0, Fatal(ProtocolViolation, "invalid message length %d", length)
	}
	return header[0], int(length) + 1, nil
}

// HasWhole reports whether the next message can be read without waiting.
func (r Reader) HasWhole() bool {
	if r.Buffered() < HeaderSize {
		return false
	}
	_, size, err := r.Header()
	return err == nil && size <= r.Buffered()
}

// Take consumes so many bytes. It allocates if they do not fit the buffer.
func (r Reader) Take(size int) ([]byte, error) {
	if size > r.Size() {
		taken := make([]byte, size)
		_, err := io.ReadFull(r, taken)
		return taken, err
	}
	taken, err := r.Peek(size)
	if err == nil {
		_, err = r.Discard(size)
	}
	return taken, err
}

// Message consumes a whole message, unless it is larger than a limit.
func (r Reader) Message(limit int) (kind byte, message []byte, err error) {
	kind, size, err := r.Header()
	if err != nil {
		return 0, nil, err
	} else if size > limit {
		return 0, nil, Fatal(ProtocolViolation, "a message of %d bytes is over the proxy's limit of %d", size, limit)
	}
	message, err = r.Take(size)
	return kind, message, err
}

// Stream passes so many bytes on as they come.
func (r Reader) Stream(to io.Writer, size int) error {
	for size > 0 {
		if _, err := r.Peek(1); err != nil {
			return err
		}
		part, _ := r.Take(min(size, r.Buffered()))
		if _, err := to.Write(part); err != nil {
			return err
		}
		size -= len(part)
	}
	return nil
}

// Outbox gathers messages for one write. While it is empty it holds no memory.
type Outbox struct{ buffer *[]byte }

var buffers = sync.Pool{New: func() any { return new([]byte) }}

// largestKept keeps a rare large message from staying in the pool.
const largestKept = 64 << 10

// Add appends encoded messages.
func (o *Outbox) Add(messages []byte) {
	if len(messages) == 0 {
		return
	} else if o.buffer == nil {
		o.buffer = buffers.Get().(*[]byte)
	}
	*o.buffer = append(*o.buffer, messages...)
}

// Empty reports whether there is nothing to write.
func (o *Outbox) Empty() bool { return o.buffer == nil }

// Flush writes it all at once.
func (o *Outbox) Flush(to io.Writer) error {
	if o.buffer == nil {
		return nil
	}
	_, err := to.Write(*o.buffer)
	if *o.buffer = (*o.buffer)[:0]; cap(*o.buffer) <= largestKept {
		buffers.Put(o.buffer)
	}
	o.buffer = nil
	return err
}

// Encode returns the bytes of messages that the proxy has made. They fail to encode only at sizes that it never reaches.
func Encode(messages ...pgproto3.Message) (encoded []byte) {
	for _, message := range messages {
		if next, err := message.Encode(encoded); err == nil {
			encoded = next
		}
	}
	return encoded
}

// Ready is ReadyForQuery outside a transaction.
var Ready = Encode(&pgproto3.ReadyForQuery{TxStatus: 'I'})
