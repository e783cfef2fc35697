//! Tracks Markdown code, in which tags and tokens are only text.

#[derive(Default)]
pub struct CodeSpans {
    open: Option<Marks>,
    run: Option<Marks>,
    mid_line: bool,
    /// The open code began on this line.
    opened_here: bool,
}

/// A run of backticks or tildes.
#[derive(Clone, Copy)]
struct Marks {
    mark: char,
    count: usize,
    starts_line: bool,
}

impl Marks {
    fn is_fence(self) -> bool {
        // Models also open a fence after a list's dash, or at the end of a sentence.
        self.count >= 3 && (self.starts_line || self.mark == '`')
    }
}

impl CodeSpans {
    pub fn is_open(&self) -> bool {
        self.open.is_some()
    }

    /// Whether a next character that is no mark would be code.
    pub(crate) fn covers_next(&mut self) -> bool {
        if let Some(run) = self.run.take() {
            match self.open {
                None if run.is_fence() || run.mark == '`' => {
                    (self.open, self.opened_here) = (Some(run), true)
                }
                Some(open) if open.mark == run.mark => {
                    let closes_fence =
                        run.count >= open.count && (run.starts_line || self.opened_here);
                    self.open.take_if(|open| {
                        if open.is_fence() {
                            closes_fence
                        } else {
                            run.count == open.count
                        }
                    });
                }
                _ => {}
            }
        }
        self.open.is_some()
    }

    pub fn see(&mut self, c: char) {
        if let Some(run) = self.run.as_mut().filter(|run| run.mark == c) {
            run.count += 1;
            return;
        }
        self.covers_next();
        match c {
            '`' | '~' => {
                self.run = Some(Marks {
                    mark: c,
                    count: 1,
                    starts_line: !self.mid_line,
                })
            }
            '\n' => {
                self.open.take_if(|open| !open.is_fence()); // a stray backtick ends with its line
                self.opened_here = false;
            }
            _ => {}
        }
        self.mid_line = c != '\n' && (self.mid_line || !c.is_whitespace());
    }
}
