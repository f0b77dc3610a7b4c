// Package review says what applying a topology would do: what changes, what is weak
// in it, and what needs a person's consent. It is pure.
package review
