package escape

import (
	"os/exec"
	"testing"
)

func TestTextStaysText(t *testing.T) {
	for _, c := range []struct{ got, want string }{
		{Terminal("a\x1b[2J\r\n\u009b\u202eb 日本"), `a\x1b[2J\r\n\u009b\u202eb 日本`},
		{Terminal("half \xe6"), "half \ufffd"},
		{Markdown("a|b <img> ![x](y) `c` _d_ Q4_K"), "a\\|b \\<img\\> !\\[x\\](y) \\`c\\` \\_d\\_ Q4_K"},
		{Markdown("a\n# b"), `a\\n# b`},
		{Cell("=1+1"), "'=1+1"},
		{Cell("  @SUM(A1)"), "'  @SUM(A1)"},
		{Cell("\t=1"), `\t=1`},
		{Cell("gpt-oss"), "gpt-oss"},
		{Excerpt("日本語", 2), "日本…"},
		{Excerpt("日本", 2), "日本"},
	} {
		if c.got != c.want {
			t.Errorf("got %q, want %q", c.got, c.want)
		}
	}
}

func TestShellWordSurvivesAShell(t *testing.T) {
	const text = "it's $(echo x) `echo y` \\ \"z\" ; !"
	out, err := exec.Command("sh", "-c", "printf %s "+Shell(text)).Output()
	if err != nil || string(out) != text {
		t.Errorf("the shell read %q, %v", out, err)
	}
}
