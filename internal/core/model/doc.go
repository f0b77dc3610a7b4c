// Package model is what every other part speaks of: the topology that people
// describe, and what members report and agree about it.
//
// A [Topology] has every default filled in and every name checked, so the rest
// of the program trusts it. Most of these types are kept in the Raft log and in
// members' files, or shown by the API: a JSON key here is a stored format.
package model
