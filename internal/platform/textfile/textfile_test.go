package textfile

import "testing"

func TestTextIsTheSameHoweverItWasSaved(t *testing.T) {
	for saved, want := range map[string]string{
		"":                                 "",
		"é\nb":                             "é\nb",
		"\ufeffé\r\nb\r":                   "é\nb\n",
		"\xff\xfe\xe9\x00\r\x00\n\x00":     "é\n",
		"\xfe\xff\x00\xe9\x00\r\x00\n":     "é\n",
		"\xff\xfea\x00b":                   "a\ufffd",
		"a secret that is not UTF-8: \xe9": "a secret that is not UTF-8: \xe9",
	} {
		if got := Decode([]byte(saved)); got != want {
			t.Errorf("%q: got %q, want %q", saved, got, want)
		}
	}
}
