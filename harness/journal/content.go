package journal

import (
	"errors"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
)

// NewContent implements emit.Sink.
func (j *Journal) NewContent() (io.WriteCloser, string, error) {
	j.contents++
	if err := os.MkdirAll(j.store.contentDir(j.name), 0o700); err != nil {
		return nil, "", err
	}
	file, err := os.OpenFile(j.contentPath(j.contents), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return nil, "", err
	}
	route := "/runs/" + url.PathEscape(j.Record().RunID) + "/content/" + strconv.Itoa(j.contents)
	return &contentWriter{file: file, journal: j}, route, nil
}

// OpenContent opens the content with the number that its route ends in.
func (j *Journal) OpenContent(number int) (*os.File, error) { return os.Open(j.contentPath(number)) }

func (j *Journal) contentPath(number int) string {
	return filepath.Join(j.store.contentDir(j.name), strconv.Itoa(number))
}

// A contentWriter counts what it stores toward the run's limit.
type contentWriter struct {
	file    *os.File
	journal *Journal
}

func (c *contentWriter) Write(p []byte) (int, error) {
	if !c.journal.checkSize(int64(len(p))) {
		return 0, errors.New("the run's journal is full")
	}
	c.journal.contentBytes += int64(len(p))
	return c.file.Write(p)
}

func (c *contentWriter) Close() error { return c.file.Close() }
