use std::{collections::BTreeMap, sync::Arc};

use nalgebra::DMatrix;

use crate::{Annotations, Column, Error, Expression, Matrix, Monitor, Silent, Source};

/// A cells x genes matrix with the names of both, per-cell columns and embeddings.
///
/// Clones share all of it. The [crate's example](crate) builds one.
#[derive(Clone, Debug)]
pub struct Cells<'a> {
    pub(crate) expression: Arc<dyn Expression + 'a>,
    layer: Option<String>,
    names: Arc<[String]>,
    genes: Arc<[String]>,
    gene_ids: Option<Arc<[String]>>,
    annotations: Arc<Annotations>,
    embeddings: BTreeMap<String, Arc<DMatrix<f64>>>,
    remarks: Vec<String>,
    raw_detected: Option<Arc<[f64]>>,
    monitor: &'a dyn Monitor,
}

impl<'a> Cells<'a> {
    /// Names a matrix's genes. Cells are named by row number until [`with_names`](Self::with_names).
    pub fn new(
        expression: impl Expression + 'a,
        genes: impl IntoIterator<Item: Into<String>>,
    ) -> Result<Self, Error> {
        let genes: Vec<String> = genes.into_iter().map(Into::into).collect();
        Error::check_length("the list of gene names", genes.len(), expression.genes())?;
        let cells = expression.cells();
        Error::check_limit("cells", cells, Matrix::MOST_LINES)?;
        Ok(Self {
            expression: Arc::new(expression),
            layer: None,
            names: (0..cells).map(|row| row.to_string()).collect(),
            genes: genes.into(),
            gene_ids: None,
            annotations: Annotations::new(cells).into(),
            monitor: &Silent,
            embeddings: BTreeMap::new(),
            remarks: Vec::new(),
            raw_detected: None,
        })
    }

    /// Names the cells.
    pub fn with_names(
        mut self,
        names: impl IntoIterator<Item: Into<String>>,
    ) -> Result<Self, Error> {
        let names: Vec<String> = names.into_iter().map(Into::into).collect();
        Error::check_length("the list of cell names", names.len(), self.len())?;
        self.names = names.into();
        Ok(self)
    }

    /// Gives the genes ids, such as Ensembl's, beside their names. Tables show both, and a fit applies by either.
    pub fn with_gene_ids(
        mut self,
        ids: impl IntoIterator<Item: Into<String>>,
    ) -> Result<Self, Error> {
        let ids: Vec<String> = ids.into_iter().map(Into::into).collect();
        Error::check_length("the list of gene ids", ids.len(), self.genes.len())?;
        self.gene_ids = Some(ids.into()).filter(|ids| *ids != self.genes);
        Ok(self)
    }

    /// The genes' ids, if they have any beside their names.
    pub fn gene_ids(&self) -> Option<&[String]> {
        self.gene_ids.as_deref()
    }

    /// The cells that have one of these labels in a column. A label that no cell has is an error.
    pub fn select_cells(
        &self,
        column: &str,
        labels: impl IntoIterator<Item: AsRef<str>>,
    ) -> Result<Self, Error> {
        let all = self.annotations.factor(column)?;
        let mut is_wanted = vec![false; all.levels().len()];
        for label in labels {
            is_wanted[all
                .position(label.as_ref())
                .ok_or_else(|| Error::unknown("label", label.as_ref(), all.levels()))?] = true;
        }
        let cells: Vec<usize> = (0..self.len())
            .filter(|&cell| all.code(cell).is_some_and(|code| is_wanted[code]))
            .collect();
        self.select(&cells, &Vec::from_iter(0..self.genes.len()))
    }

    /// The genes with these names or ids, in the matrix's order. One that is not there is an error.
    pub fn select_genes(&self, names: impl IntoIterator<Item: AsRef<str>>) -> Result<Self, Error> {
        let mut found: BTreeMap<String, bool> =
            names.into_iter().map(|name| (name.as_ref().to_owned(), false)).collect();
        let mut genes = Vec::new();
        for (gene, name) in self.genes.iter().enumerate() {
            for own in std::iter::once(name).chain(self.gene_ids().map(|ids| &ids[gene])) {
                if let Some(is_found) = found.get_mut(own) {
                    *is_found = true;
                    genes.push(gene);
                }
            }
        }
        genes.dedup();
        match found.iter().find(|(_, is_found)| !**is_found) {
            Some((name, _)) => Err(Error::unknown("gene", name, self.genes())),
            None => self.select(&Vec::from_iter(0..self.len()), &genes),
        }
    }

    /// Adds or replaces a per-cell column.
    pub fn with_column(
        mut self,
        name: impl Into<String>,
        column: impl Into<Column>,
    ) -> Result<Self, Error> {
        Arc::make_mut(&mut self.annotations).insert(name, column)?;
        Ok(self)
    }

    /// Adds or replaces several per-cell columns.
    pub fn with_annotations(mut self, columns: Annotations) -> Result<Self, Error> {
        Arc::make_mut(&mut self.annotations).extend(columns)?;
        Ok(self)
    }

    /// Records something that was done in reading, such as cells left out. Results repeat it.
    pub fn with_remark(mut self, sentence: impl Into<String>) -> Self {
        self.remarks.push(sentence.into());
        self
    }

    /// Reports the progress of all work on these cells to `monitor`, which can also cancel it.
    pub fn with_monitor(self, monitor: &'a dyn Monitor) -> Self {
        Self { monitor, ..self }
    }

    /// The monitor of work on these cells.
    pub fn monitor(&self) -> &'a dyn Monitor {
        self.monitor
    }

    /// Records where the cells came from.
    pub fn with_source(mut self, source: Source) -> Self {
        self.annotations = Arc::unwrap_or_clone(self.annotations).with_source(source).into();
        self
    }

    /// Where the cells came from.
    pub fn source(&self) -> &Source {
        self.annotations.source()
    }

    /// Records how many genes each cell had before its values were scaled, which z-scores hide.
    pub fn with_raw_detected(mut self, genes: Vec<f64>) -> Result<Self, Error> {
        Error::check_length("the list of genes detected", genes.len(), self.len())?;
        self.raw_detected = Some(genes.into());
        Ok(self)
    }

    /// The [genes detected before scaling](Self::with_raw_detected), if they are known.
    pub fn raw_detected(&self) -> Option<&[f64]> {
        self.raw_detected.as_deref()
    }

    /// Some cells and genes, both given in rising order. A matrix in memory is copied, and one on disk stays there.
    pub fn select(&self, cells: &[usize], genes: &[usize]) -> Result<Self, Error> {
        let subset = crate::subset::Subset::new(self.expression.clone(), cells, genes)?;
        let [cell_names, gene_names] = [(cells, &self.names), (genes, &self.genes)]
            .map(|(chosen, all)| chosen.iter().map(|&at| all[at].clone()).collect());
        Ok(Cells {
            expression: if self.expression.is_in_memory() {
                Arc::new(subset.copy(0..cells.len())?)
            } else {
                Arc::new(subset)
            },
            layer: self.layer.clone(),
            names: cell_names,
            genes: gene_names,
            gene_ids: self
                .gene_ids
                .as_ref()
                .map(|ids| genes.iter().map(|&gene| ids[gene].clone()).collect()),
            annotations: self.annotations.select(cells).into(),
            monitor: self.monitor,
            embeddings: self
                .embeddings
                .iter()
                .map(|(name, values)| (name.clone(), values.select_rows(cells).into()))
                .collect(),
            remarks: self.remarks.clone(),
            raw_detected: self
                .raw_detected
                .as_ref()
                .map(|all| cells.iter().map(|&cell| all[cell]).collect()),
        })
    }

    /// Adds or replaces a cells x dimensions matrix, such as principal components or coordinates.
    pub fn with_embedding(
        mut self,
        name: impl Into<String>,
        values: DMatrix<f64>,
    ) -> Result<Self, Error> {
        let name = name.into();
        Error::check_length(
            &format!("each column of embedding {name:?}"),
            values.nrows(),
            self.len(),
        )?;
        self.embeddings.insert(name, values.into());
        Ok(self)
    }

    /// Records which of a file's layers the matrix is.
    pub fn with_layer_name(mut self, layer: impl Into<String>) -> Self {
        self.layer = Some(layer.into());
        self
    }

    /// The number of cells.
    pub fn len(&self) -> usize {
        self.names.len()
    }

    /// Whether there are no cells.
    pub fn is_empty(&self) -> bool {
        self.names.is_empty()
    }

    /// The matrix.
    pub fn expression(&self) -> &(dyn Expression + 'a) {
        &*self.expression
    }

    /// Which of a file's layers the matrix is; `None` for the main one.
    pub fn layer_name(&self) -> Option<&str> {
        self.layer.as_deref()
    }

    /// The cells' names.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// The genes' names.
    pub fn genes(&self) -> &[String] {
        &self.genes
    }

    /// The per-cell columns.
    pub fn annotations(&self) -> &Annotations {
        &self.annotations
    }

    /// What was done in reading.
    pub fn remarks(&self) -> &[String] {
        &self.remarks
    }

    /// The embeddings, by name.
    pub fn embeddings(&self) -> impl Iterator<Item = (&str, &DMatrix<f64>)> {
        self.embeddings.iter().map(|(name, values)| (name.as_str(), &**values))
    }

    /// An embedding. The error lists those present.
    pub fn embedding(&self, name: &str) -> Result<&DMatrix<f64>, Error> {
        self.embeddings
            .get(name)
            .map(Arc::as_ref)
            .ok_or_else(|| Error::unknown("embedding", name, self.embeddings.keys()))
    }
}
