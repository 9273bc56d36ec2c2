//! Names with `*`, by which flags and policies choose tools.

use super::Tool;

impl Tool {
    /// `PLUGIN__TOOL`.
    pub(crate) fn long_name(&self) -> String {
        format!("{}__{}", self.plugin, self.own_name)
    }

    /// Whether `pattern` is its advertised name, or fits its long name.
    pub(crate) fn is_named_by(&self, pattern: &str) -> bool {
        pattern == self.name || fits(&self.long_name(), pattern)
    }
}

/// The `TOOL` of `PLUGIN__TOOL`, if the name is a long one of this plugin.
pub(crate) fn without_plugin<'a>(name: &'a str, plugin: &str) -> Option<&'a str> {
    name.strip_prefix(plugin)?.strip_prefix("__")
}

/// `*` stands for any run of characters.
pub(crate) fn fits(name: &str, pattern: &str) -> bool {
    let Some((start, later)) = pattern.split_once('*') else { return name == pattern };
    let (middle, end) = later.rsplit_once('*').unwrap_or(("", later));
    let Some(mut rest) = name.strip_prefix(start).and_then(|rest| rest.strip_suffix(end)) else {
        return false;
    };
    for part in middle.split('*') {
        let Some((_, after)) = rest.split_once(part) else { return false };
        rest = after;
    }
    true
}

#[cfg(test)]
mod tests {
    use super::fits;

    #[test]
    fn a_star_stands_for_any_run_of_characters() {
        for pattern in ["*", "**", "crm__*", "crm__get_*", "*_user", "c*get*r", "crm__get_user*"] {
            assert!(fits("crm__get_user", pattern), "{pattern}");
        }
        for pattern in ["", "crm", "get_*", "*get", "crm__get_user*r", "*user*get*", "CRM__*"] {
            assert!(!fits("crm__get_user", pattern), "{pattern}");
        }
    }
}
