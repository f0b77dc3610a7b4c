package backup

import "testing"

func TestExtentCannotLeaveTheDataDirectory(t *testing.T) {
	for name, allowed := range map[string]bool{"base/1": true, "base/": true, "../x": false, "/x": false, "base/../../x": false, "": false} {
		p := &packer{copied: func(int64) {}}
		if err := p.addBytes(name, []byte("data")); err != nil {
			t.Fatal(err)
		}
		if _, _, err := nextExtent(p.block); (err == nil) != allowed {
			t.Errorf("%q gave %v", name, err)
		}
		if _, _, err := nextExtent(p.block[:len(p.block)-1]); err == nil {
			t.Errorf("%q cut short gave no error", name)
		}
	}
}
