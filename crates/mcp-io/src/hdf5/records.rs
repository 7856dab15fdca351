//! Compound datasets, in which anndata before 0.7 kept its data frames and `obsm`.

use std::{
    collections::{HashMap, hash_map::Entry},
    io::{Read, Seek, SeekFrom},
};

use rust_hdf5::{
    ByteOrder, DatatypeMessage,
    format::{
        FormatContext,
        global_heap::{GlobalHeapCollection, decode_vlen_reference},
    },
};

use super::file::{File, boolean, unreadable};
use crate::Problem;

/// One field of every record.
pub(crate) enum Member {
    /// Record after record, with this many numbers in each.
    Numbers(Vec<f64>, usize),
    Booleans(Vec<Option<bool>>),
    Texts(Vec<String>),
}

impl File {
    /// The names of a compound dataset's fields; none for anything else.
    pub fn member_names(&self, path: &str) -> Vec<String> {
        match self.datatype(path) {
            Ok(DatatypeMessage::Compound { members, .. }) => {
                members.into_iter().map(|member| member.name).collect()
            }
            _ => Vec::new(),
        }
    }

    /// Reads a compound dataset, and gives the function that decodes its field at a position.
    pub fn records<'a>(
        &'a self,
        path: &'a str,
    ) -> Result<impl Fn(usize) -> Result<Member, Problem> + 'a, Problem> {
        let wrong =
            || Problem::Layout { element: path.into(), expected: "a table of numbers and text" };
        let DatatypeMessage::Compound { size: size @ 1.., members } = self.datatype(path)? else {
            return Err(wrong());
        };
        let bytes = self.dataset(path)?.0.read_raw_bytes().map_err(unreadable(path))?;
        Ok(move |position: usize| {
            let member = members.get(position).ok_or_else(wrong)?;
            let (count, base) = match &member.datatype {
                DatatypeMessage::Array { dims, base } if dims.len() == 1 => {
                    (dims[0] as usize, &**base)
                }
                plain => (1, plain),
            };
            let width = match base {
                DatatypeMessage::Array { .. } | DatatypeMessage::Compound { .. } => {
                    return Err(wrong());
                }
                base => base.element_size_ctx(&FormatContext::default_v3()) as usize,
            };
            let span = member.offset as usize
                ..width.saturating_mul(count).saturating_add(member.offset as usize);
            if span.is_empty() || span.end > size as usize {
                return Err(wrong());
            }
            let fields = bytes
                .chunks_exact(size as usize)
                .flat_map(|record| record[span.clone()].chunks_exact(width));
            match base {
                DatatypeMessage::Enum { .. } if count == 1 => {
                    Ok(Member::Booleans(fields.map(boolean).collect()))
                }
                DatatypeMessage::FixedString { .. } if count == 1 => fields
                    .map(|field| text(field, path))
                    .collect::<Result<_, _>>()
                    .map(Member::Texts),
                DatatypeMessage::VarLenString { .. } if count == 1 => {
                    self.heap_texts(fields, path).map(Member::Texts)
                }
                base => Ok(Member::Numbers(
                    fields
                        .map(|field| number(field, base))
                        .collect::<Option<_>>()
                        .ok_or_else(wrong)?,
                    count,
                )),
            }
        })
    }

    /// The library follows references into the global heap only for whole datasets of text.
    fn heap_texts<'a>(
        &self,
        references: impl Iterator<Item = &'a [u8]>,
        path: &str,
    ) -> Result<Vec<String>, Problem> {
        let (context, mut file) = (FormatContext::default_v3(), std::fs::File::open(&self.path)?);
        let (mut heaps, mut budget) = (HashMap::new(), 2 * self.bytes);
        let mut spend = |bytes: usize| {
            budget = budget
                .checked_sub(bytes as u64)
                .ok_or_else(|| unreadable(path)("its text is larger than the file"))?;
            Ok::<_, Problem>(bytes)
        };
        let mut texts = Vec::new();
        for reference in references {
            let (length, address, index) =
                decode_vlen_reference(reference, &context).map_err(unreadable(path))?;
            if length == 0 {
                texts.push(String::new());
                continue;
            }
            let objects: &mut HashMap<u32, Vec<u8>> = match heaps.entry(address) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => {
                    let mut read = |count: usize| {
                        let mut bytes = vec![0; count];
                        file.seek(SeekFrom::Start(address))
                            .and_then(|_| file.read_exact(&mut bytes))
                            .map_err(unreadable(path))?;
                        Ok::<_, Problem>(bytes)
                    };
                    let size = GlobalHeapCollection::decode_size(&read(16)?, &context)
                        .map_err(unreadable(path))?;
                    let (heap, _) = GlobalHeapCollection::decode(&read(spend(size)?)?, &context)
                        .map_err(unreadable(path))?;
                    new.insert(
                        heap.objects
                            .into_iter()
                            .map(|object| (object.index.into(), object.data))
                            .collect(),
                    )
                }
            };
            let object =
                objects.get(&index).ok_or_else(|| unreadable(path)("a text is missing"))?;
            spend(object.len())?;
            texts.push(text(object, path)?);
        }
        Ok(texts)
    }
}

fn text(bytes: &[u8], path: &str) -> Result<String, Problem> {
    let content = bytes.split(|&byte| byte == 0).next().unwrap_or_default();
    Ok(str::from_utf8(content).map_err(unreadable(path))?.into())
}

fn number(field: &[u8], datatype: &DatatypeMessage) -> Option<f64> {
    let append = |bits: u64, &byte: &u8| bits << 8 | u64::from(byte);
    let bits = match datatype.scalar_byte_order()? {
        ByteOrder::LittleEndian => field.iter().rev().fold(0, append),
        _ => field.iter().fold(0, append),
    };
    match (datatype, field.len()) {
        (DatatypeMessage::FixedPoint { signed: false, .. }, 1..=8) => Some(bits as f64),
        (DatatypeMessage::FixedPoint { .. }, size @ 1..=8) => {
            Some(((bits << (64 - 8 * size)) as i64 >> (64 - 8 * size)) as f64)
        }
        (DatatypeMessage::FloatingPoint { .. }, 4) => Some(f32::from_bits(bits as u32).into()),
        (DatatypeMessage::FloatingPoint { .. }, 8) => Some(f64::from_bits(bits)),
        _ => None,
    }
}
