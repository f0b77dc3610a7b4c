package config

import (
	"encoding/json"
	"math"
	"strconv"
	"strings"
	"time"
)

// Duration is a length of time that JSON carries as a number of seconds.
type Duration time.Duration

// Std returns the duration as the standard library's type.
func (d Duration) Std() time.Duration { return time.Duration(d) }

func (d Duration) String() string { return d.Std().String() }

// MarshalJSON writes seconds.
func (d Duration) MarshalJSON() ([]byte, error) { return json.Marshal(d.Std().Seconds()) }

// UnmarshalJSON reads seconds.
func (d *Duration) UnmarshalJSON(data []byte) error {
	var seconds float64
	if err := json.Unmarshal(data, &seconds); err != nil {
		return err
	}
	// Past its range, a conversion gives a number that differs between processors.
	switch nanoseconds := math.Round(seconds * float64(time.Second)); {
	case nanoseconds >= math.MaxInt64:
		*d = math.MaxInt64
	case nanoseconds <= math.MinInt64:
		*d = math.MinInt64
	default:
		*d = Duration(nanoseconds)
	}
	return nil
}

// Host is an IP address or a host name.
type Host string

// Address is a checked "host:port", with an IPv6 host in brackets.
type Address string

// Host returns the part before the port.
func (a Address) Host() Host {
	return Host(strings.Trim(string(a[:max(strings.LastIndexByte(string(a), ':'), 0)]), "[]"))
}

// Port returns the port.
func (a Address) Port() uint16 {
	port, _ := strconv.ParseUint(string(a[strings.LastIndexByte(string(a), ':')+1:]), 10, 16)
	return uint16(port)
}

// within reports whether n is zone or a name below it.
func (n DomainName) within(zone DomainName) bool {
	return n == zone || strings.HasSuffix(string(n), "."+string(zone))
}
