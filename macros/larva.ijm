// Learns wild-type from pale larvae, and then labels an open image.
// It simulates its examples first. For your own data, fill the folders with your images instead.

folder = getArgument();
if (folder == "") folder = getDirectory("Choose an empty folder");
examples = folder + "examples";
measured = folder + "measured";
model = folder + "model";

// Each folder's name is the class of its images.
File.makeDirectory(examples);
classes = newArray("wild-type", "ptu");
setBatchMode(true);
for (c = 0; c < classes.length; c++) {
    File.makeDirectory(examples + "/" + classes[c]);
    for (i = 1; i <= 4; i++) {
        run("Make Phantom (VivoSeg)", "kind=larva shape=100,512 show_figures=false phenotype=" + classes[c] + " seed=" + i);
        selectImage("make-phantom_image");
        saveAs("Tiff", examples + "/" + classes[c] + "/fish" + i + ".tif");
        close("make-phantom_*");
        close("fish" + i + ".tif");
    }
}
setBatchMode(false);

run("Batch (VivoSeg)", "operation=measure-larvae input=&examples output=&measured");
tables = measured + "/*_larvae.csv";
run("Batch (VivoSeg)", "operation=train-classifier input=&tables output=&model method=svm");

run("Make Phantom (VivoSeg)", "kind=larva shape=100,512 show_figures=false phenotype=ptu seed=9");
selectImage("make-phantom_image");
run("Sort Larvae (VivoSeg)", "classifier=[" + model + "/train-classifier_classifier.json]");
print("Call: " + getResultString("call", nResults - 1));
