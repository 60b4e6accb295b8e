//! Source files and their languages.

use std::path::{Path, PathBuf};

use crate::rocm::Role;

#[derive(Clone, Debug, PartialEq)]
pub enum Language {
    Hip,
    /// A language without device code, by the name that clang's `-x` takes.
    Host(String),
}

impl Language {
    pub fn named(name: &str) -> Option<Self> {
        match name {
            "none" => None,
            "hip" | "cu" | "cuda" => Some(Self::Hip),
            _ => Some(Self::Host(name.to_owned())),
        }
    }

    /// `None` for a file that is left to the linker.
    pub fn of_file(path: &str, role: Role) -> Option<Self> {
        let extension = Path::new(path).extension()?.to_str()?;
        Self::named(match extension {
            "c" => "c",
            "s" => "assembler",
            "S" => "assembler-with-cpp",
            _ => match extension.to_ascii_lowercase().as_str() {
                "cpp" | "cc" | "cxx" | "c++" | "c" if role == Role::Clang => "c++",
                "hip" | "cu" | "cpp" | "cc" | "cxx" | "c++" | "c" => "hip",
                _ => "none",
            },
        })
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Hip => "hip",
            Self::Host(name) => name,
        }
    }

    pub fn is_cpp(&self) -> bool {
        *self == Self::Hip || self.name().contains("++")
    }
}

#[derive(Debug)]
pub struct Source {
    pub path: String,
    pub language: Language,
}

impl Source {
    pub fn is_standard_input(&self) -> bool {
        self.path == "-"
    }

    /// The name, in the current directory, of an output that the user did not name.
    pub fn output_name(&self, extension: &str) -> PathBuf {
        Path::new(Path::new(&self.path).file_name().unwrap_or_default()).with_extension(extension)
    }
}
