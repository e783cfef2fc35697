//! The registry. An extension is a list of rows, such as a tool, a route or a hook, and the kernel
//! looks rows up by their type. So it knows no extension, and this file knows no row.

use std::any::Any;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

/// Something that an extension can add. Each type of row is defined where it is used.
pub trait Row: Any + Sync {}

pub type Rows = &'static [&'static dyn Row];

#[derive(Clone, Copy)]
pub struct Extension {
    /// The cargo feature that builds it.
    pub name: &'static str,
    /// `None` if it is not in this build.
    pub rows: Option<Rows>,
    /// What users know it by, so that a build without it can say what is missing.
    pub names: &'static [Name<'static>],
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Name<'a> {
    /// A key of the config, in which `*` stands for any name. It is refused without its extension.
    Key(&'a str),
    /// A key that turns something on even if its value is `{}`, so that this is refused too.
    Switch(&'a str),
    /// A key that only adjusts its extension, so that one config serves every build.
    Tuning(&'a str),
    /// A value of a provider's `api` or `toolStyle`.
    Value(&'a str),
    Command(&'a str),
    Slash(&'a str),
    /// A path, as in a route.
    Path(&'a str),
    Tool(&'a str),
    /// What starts a chat's address.
    Channel(&'a str),
    /// A folder of the home. In every build, no workspace may lie there.
    Folder(&'a str),
}

static EXTENSIONS: OnceLock<Vec<Extension>> = OnceLock::new();

/// Only the first call counts: nothing can be added to a running process.
pub fn install(extensions: &[Extension]) {
    EXTENSIONS.get_or_init(|| extensions.to_vec());
}

fn installed() -> &'static [Extension] {
    EXTENSIONS.get().map_or(&[], Vec::as_slice)
}

/// All rows of one type, in the order of their extensions.
pub fn rows<T: Row>() -> impl Iterator<Item = &'static T> + Clone {
    all_rows().filter_map(<dyn Any>::downcast_ref)
}

fn all_rows() -> impl Iterator<Item = &'static dyn Any> + Clone {
    let lists = installed().iter().filter_map(|extension| extension.rows);
    lists.flatten().map(|row| *row as &dyn Any)
}

/// Each name of each known extension, with the error to give for it if that is not in this build.
pub fn names() -> impl Iterator<Item = (Name<'static>, Option<Missing>)> + Clone {
    installed().iter().flat_map(|extension| {
        let missing = extension.rows.is_none().then_some(Missing(extension.name));
        extension.names.iter().map(move |name| (*name, missing))
    })
}

/// The extension that would know this name, if it is not in this build.
pub fn missing(name: Name) -> Option<Missing> {
    names().find(|(own, _)| *own == name)?.1
}

#[derive(Clone, Copy)]
pub struct Missing(&'static str);

impl Missing {
    pub fn message(self) -> String {
        let Missing(feature) = self;
        format!("this build lacks the cargo feature `{feature}`; build with `--features {feature}`")
    }
}

/// What an extension keeps for as long as a home is open. It is made at its first use.
pub trait State: Any + Send + Sync {
    fn new(home: &Path) -> Self;
}

/// One value of each type of `State`.
pub struct States {
    home: PathBuf,
    slots: [OnceLock<Box<dyn Any + Send + Sync>>; 32],
}

impl States {
    pub fn new(home: &Path) -> States {
        States {
            home: home.to_owned(),
            slots: Default::default(),
        }
    }

    pub fn get<T: State>(&self) -> &T {
        // A type takes the first free slot, and is found there from then on.
        let new = || Box::new(T::new(&self.home)) as _;
        let mut slots = self.slots.iter();
        let found = slots.find_map(|slot| slot.get_or_init(new).downcast_ref());
        found.expect("there are more slots than types of state")
    }
}
