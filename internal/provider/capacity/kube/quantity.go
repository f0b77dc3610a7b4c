package kube

import (
	"fmt"
	"strconv"
	"strings"
)

// Quantity is an amount of a resource, such as "250m" or "2Gi", in whole units.
type Quantity float64

var suffixes = map[string]float64{
	"": 1, "n": 1e-9, "u": 1e-6, "m": 1e-3, "k": 1e3, "M": 1e6, "G": 1e9, "T": 1e12, "P": 1e15, "E": 1e18,
	"Ki": 1 << 10, "Mi": 1 << 20, "Gi": 1 << 30, "Ti": 1 << 40, "Pi": 1 << 50, "Ei": 1 << 60,
}

// UnmarshalText reads a quantity as the API server writes it.
func (q *Quantity) UnmarshalText(text []byte) error {
	digits := strings.TrimRight(string(text), "numkKMGTPEi")
	value, err := strconv.ParseFloat(digits, 64)
	unit, known := suffixes[string(text[len(digits):])]
	if err != nil || !known {
		return fmt.Errorf("%.40q is not a quantity", text)
	}
	*q = Quantity(value * unit)
	return nil
}
