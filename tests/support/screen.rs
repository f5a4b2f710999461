//! The grid that Neovim draws, rebuilt from its UI events.

use std::collections::HashMap;

use rmpv::Value;

#[derive(Default)]
pub struct Screen {
    /// Each cell's text and attribute.
    cells: Vec<Vec<(String, u64)>>,
    foregrounds: HashMap<u64, Option<u64>>,
}

impl Screen {
    pub fn rows(&self) -> impl Iterator<Item = String> {
        self.cells.iter().map(|row| row.iter().map(|cell| cell.0.as_str()).collect())
    }

    pub fn text(&self) -> String {
        self.rows().map(|row| row.trim_end().to_owned() + "\n").collect()
    }

    /// The colour of each cell of the last place where ASCII `text` shows.
    pub fn foregrounds(&self, text: &str) -> Vec<Option<u64>> {
        let spells =
            |cells: &&[(String, u64)]| cells.iter().flat_map(|it| it.0.chars()).eq(text.chars());
        let found = self.cells.iter().flat_map(|row| row.windows(text.len())).rfind(spells);
        let colour = |cell: &(String, u64)| self.foregrounds.get(&cell.1).copied().flatten();
        found.unwrap_or_default().iter().map(colour).collect()
    }

    pub fn apply(&mut self, event: &str, arguments: &[Value]) {
        let number = |index: usize| arguments[index].as_u64().unwrap() as usize;
        let blank = (" ".to_owned(), 0);
        match event {
            "grid_resize" => self.cells = vec![vec![blank; number(1)]; number(2)],
            "grid_clear" => self.cells.iter_mut().for_each(|row| row.fill(blank.clone())),
            "hl_attr_define" => {
                self.foregrounds.insert(number(0) as u64, arguments[1]["foreground"].as_u64());
            }
            "grid_line" => {
                let mut column = number(2);
                let mut attribute = 0;
                for cell in arguments[3].as_array().unwrap() {
                    attribute = cell[1].as_u64().unwrap_or(attribute);
                    let end = column + cell[2].as_u64().unwrap_or(1) as usize;
                    let text = cell[0].as_str().unwrap_or("?").to_owned();
                    self.cells[number(1)][column..end].fill((text, attribute));
                    column = end;
                }
            }
            "grid_scroll" => {
                let rows = number(1)..number(2);
                let columns = number(3)..number(4);
                let shift = arguments[5].as_i64().unwrap() as isize;
                let before = self.cells.clone();
                for row in rows.clone() {
                    if let Some(from) = row.checked_add_signed(shift).filter(|it| rows.contains(it))
                    {
                        self.cells[row][columns.clone()]
                            .clone_from_slice(&before[from][columns.clone()]);
                    }
                }
            }
            _ => {}
        }
    }
}
